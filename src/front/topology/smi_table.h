/* The table that `nvidia-smi topo -m` prints. */
#ifndef PLAIT_FRONT_TOPOLOGY_SMI_TABLE_H
#define PLAIT_FRONT_TOPOLOGY_SMI_TABLE_H

#include "base/context.h"

enum { MAX_SMI_DEVICES = 1024 };

/* How far apart two devices are on PCIe, nearest first. NVLinks hide that. */
typedef enum { PATH_SELF, PATH_PIX, PATH_PXB, PATH_PHB, PATH_NODE, PATH_SYS, PATH_UNKNOWN } PciePath;

typedef struct {
    PciePath path;
    int nvlinks;
} SmiCell;

/* A row for each GPU, and a column for each GPU and then each NIC. */
typedef struct {
    int gpus, devices;
    SmiCell *cells;
    const char **cores; /* each GPU's CPU affinity, interned; NULL where it is not shown */
} SmiTable;

static inline SmiCell smi_cell(const SmiTable *table, int gpu, int device) {
    return table->cells[gpu * table->devices + device];
}

/* Finds the table among whatever else was pasted with it. */
SmiTable smi_table_read(Context *ctx, const Source *source);

#endif
