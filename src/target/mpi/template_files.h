/* The files of templates/, which the build embeds. */
#ifndef PLAIT_TARGET_MPI_TEMPLATE_FILES_H
#define PLAIT_TARGET_MPI_TEMPLATE_FILES_H

extern const char mpi_collective_h_in[], mpi_collective_c_in[], mpi_main_c_in[], mpi_CMakeLists_txt_in[];

#endif
