/* The checkers: the rules of graph.h and plan.h, held against a module. */
#ifndef PLAIT_IR_VERIFY_H
#define PLAIT_IR_VERIFY_H

#include "ir/function.h"

/* Fails with an input error, at its place, on the first broken rule. */
void function_verify(const Function *fn);
void module_verify(const Module *module);

#endif
