/* Looking up the parameters of an interface. */
#include "ir/interface.h"

#include <string.h>

const InterfaceItem *interface_parameter(const Interface *interface, const char *name) {
    EACH (parameter, interface->parameters)
        if (!strcmp(parameter->name, name)) return parameter;
    return NULL;
}
