# Embeds the templates of target mpi.
set(header target/mpi/template_files.h)
set(prefix mpi)
include("${CMAKE_CURRENT_LIST_DIR}/embed_files.cmake")
