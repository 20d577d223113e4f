/* Calls of a CBLAS in generated code, and what must then be linked. */
#ifndef PLAIT_TARGET_CFAMILY_GEMM_H
#define PLAIT_TARGET_CFAMILY_GEMM_H

#include "target/cfamily/printer.h"

/* Outside kernels the product uses all threads, and inside one only the worker's. */
void print_blas_call(Printer *printer, const Stmt *stmt);

bool module_calls_blas(const Module *module); /* in a gemm */

/* As DaCe's own expansions of library nodes do. It goes by the text, so it may be wrong about a comment. */
bool foreign_code_calls_blas(const Module *module);

/* The lines of a CMake file that find the CBLAS and link it to the target; empty if none is called. */
const char *blas_cmake_text(const Module *module, const PassOptions *options, const char *target);

#endif
