/* Each wrong call ends the job with the rank, the call and the cause. Rank 1 makes it. */
// test: nodes=2 args=early status=1 prints="ARMCI_Put: ARMCI is not initialised"
// test: nodes=2 args="mutex 3" status=1 prints="rank 1: ARMCI_Lock: mutex 3 of rank 0"
// test: nodes=2 args="mutex -1" status=1 prints="ARMCI_Lock: the mutex number is negative"
// test: nodes=2 args=fewer status=1 prints="rank 1: ARMCI_Lock: mutex 2 of rank 0"
// test: nodes=2 args=unheld status=1 prints="rank 1: ARMCI_Unlock: mutex 0 of rank 0"
// test: nodes=2 args=domain status=1 prints="armci_domain_nprocs: no domain"
// test: nodes=2 args=index status=1 prints="armci_domain_glob_proc_id: no rank"
// test: nodes=2 args=member status=1 prints="armci_domain_id: no rank 2: there are 2"
// test: nodes=2 args="rank -1" status=1 prints="ARMCI_Get: no rank -1: there are 2"
// test: nodes=2 args="bytes -4" status=1 prints="ARMCI_Put: the number of bytes is negative: -4"
// test: nodes=2 args="bytes 65" status=1 prints="65 bytes from offset 0 pass the end of an allocation of 64"
// test: nodes=2 args=patch status=1 prints="ARMCI_PutS: 72 bytes from offset 0 pass the end"
// test: nodes=2 args=freed status=1 prints="is in no memory that ARMCI_Malloc has given rank 0"
// test: nodes=2 args=ragged status=1 prints="ARMCI_Acc: 12 bytes are not whole elements of 8"
// test: nodes=2 args=handle status=1 prints="ARMCI_Wait: the handle is null"
// test: nodes=2 args=group status=1 prints="ARMCI_Group_size" prints="is no group, or a freed one"
// test: nodes=2 args=local status=1 prints="is no live block of ARMCI_Malloc_local"
// test: nodes=2 args=operator status=1 prints="armci_msg_igop" prints="is no operator"
// test: nodes=2 args=die status=7 prints="rank 1: armci_die2: 100%s lost: (7, 8)"
#include <armci.h>

#include "common.h"

static const char *wanted;

static int is(const char *name) { return strcmp(wanted, name) == 0; }

int main(int argc, char **argv) {
    void *all[MOST_RANKS];
    double data[16] = {0};
    int number = argc > 2 ? atoi(argv[2]) : 0, count[] = {8, 3}, stride = 32;
    wanted = argv[1];
    if (is("early")) ARMCI_Put(data, data, 8, 0);
    ARMCI_Init();
    learn_place();
    share(all, 64);
    ARMCI_Create_mutexes(is("fewer") ? 2 + me : 3);
    ARMCI_Get(all[0], data, 64, 0);
    if (is("freed")) ARMCI_Free(all[me]);
    if (me == 1) {
        ARMCI_Group group;
        ARMCI_Group_create(1, &me, &group);
        ARMCI_Group_free(&group);
        if (is("mutex")) ARMCI_Lock(number, 0);
        if (is("fewer")) ARMCI_Lock(2, 0);
        if (is("unheld")) ARMCI_Unlock(0, 0);
        if (is("domain")) armci_domain_nprocs(ARMCI_DOMAIN_SMP, armci_domain_count(ARMCI_DOMAIN_SMP));
        if (is("index")) armci_domain_glob_proc_id(ARMCI_DOMAIN_SMP, 0, armci_domain_nprocs(ARMCI_DOMAIN_SMP, 0));
        if (is("member")) armci_domain_id(ARMCI_DOMAIN_SMP, ranks);
        if (is("rank")) ARMCI_Get(all[0], data, 8, number);
        if (is("bytes") || is("freed")) ARMCI_Put(data, all[0], is("freed") ? 8 : number, 0);
        if (is("patch")) ARMCI_PutS(data, &stride, all[0], &stride, count, 1, 0);
        if (is("ragged")) ARMCI_Acc(ARMCI_ACC_DBL, data, data, all[0], 12, 0);
        if (is("handle")) ARMCI_Wait(NULL);
        if (is("group")) ARMCI_Group_size(&group, &number);
        if (is("local")) ARMCI_Free_local(all[me]);
        if (is("operator")) armci_msg_igop(&number, 1, "avg");
        if (is("die")) armci_die2("100%s lost", 7, 8);
    }
    ARMCI_Finalize();
    return 0;
}
