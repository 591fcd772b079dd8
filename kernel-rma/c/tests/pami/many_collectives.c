/* Any number of geometries and of unfinished collectives. The argument is the number of each.
 *
 * test: nodes=2 args=400 cortex-m="args=200" blackhole="skip='it needs more memory than a tile has'"
 */
#include "common.h"

static atomic_int done;

static void start_sum(size_t context, pami_geometry_t geometry, int *input, int *output) {
    pami_type_t type = PAMI_TYPE_SIGNED_INT;
    pami_xfer_t xfer = {count, &done, algorithm(geometry, PAMI_XFER_ALLREDUCE), {0}, {{0}}};
    xfer.cmd.xfer_allreduce = (pami_allreduce_t){
        (char *)input, type, 1, (char *)output, type, 1, PAMI_DATA_SUM, NULL, 1};
    OK(PAMI_Collective(contexts[context], &xfer));
}

static pami_geometry_t geometry(size_t offset, unsigned id) {
    pami_geometry_t made;
    pami_geometry_range_t all = {0, (pami_task_t)tasks - 1};
    OK(PAMI_Geometry_create_taskrange(client, offset, NULL, 0, &made, world, id, &all, 1,
                                      contexts[0], count, &done));
    return made;
}

int main(int argc, char **argv) {
    CHECK_EQ(argc, 2);
    int many = atoi(argv[1]), *input = calloc(many, sizeof *input);
    int *output = calloc(2 * many, sizeof *output);
    pami_geometry_t *geometries = calloc(many, sizeof *geometries);
    CHECK(input && output && geometries);
    start();
    for (int i = 0; i < many; i++) input[i] = i, geometries[i] = geometry(0, i + 1);
    await(&done, many);

    /* One on each geometry, which odd tasks go through backwards. */
    for (int step = 0; step < many; step++) {
        int i = me % 2 ? many - 1 - step : step;
        start_sum(0, geometries[i], &input[i], &output[i]);
    }
    await(&done, many);
    for (int i = 0; i < many; i++) {
        CHECK_EQ(output[i], tasks * i);
        OK(PAMI_Geometry_destroy(client, &geometries[i], contexts[0], count, &done));
    }
    await(&done, many);

    /* All on one geometry. A task's first member starts all of its own before the second begins. */
    pami_geometry_t both = geometry(PAMI_ALL_CONTEXTS, 1);
    await(&done, 1);
    for (int i = 0; i < 2 * many; i++) start_sum(i / many, both, &input[i % many], &output[i]);
    await(&done, 2 * many);
    for (int i = 0; i < 2 * many; i++) CHECK_EQ(output[i], 2 * tasks * (i % many));
    finish();
    return 0;
}
