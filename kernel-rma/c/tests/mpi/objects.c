/* Initialisation, info objects, attributes, names, memory and the program's own errors. */
// test: nodes=2
#include "common.h"

static char text[MPI_MAX_LIBRARY_VERSION_STRING];
static int deleted[8], deletions, heard;

static void info_keeps_its_keys_in_order(void) {
    MPI_Info info, copy;
    int flag, len = 3;
    MPI_Info_create(&info);
    MPI_Info_set(info, "a", "1"), MPI_Info_set(info, "b", "2"), MPI_Info_set(info, "a", "longer");
    MPI_Info_dup(info, &copy);
    MPI_Info_delete(info, "a");
    MPI_Info_get(info, "a", 9, text, &flag);
    CHECK(!flag);
    MPI_Info_get_string(copy, "a", &len, text, &flag);
    CHECK(flag && len == 7 && !strcmp(text, "lo"));
    MPI_Info_get_nthkey(copy, 1, text);
    CHECK(!strcmp(text, "b"));
    MPI_Info_free(&info), MPI_Info_free(&copy);
}

static int doubling(MPI_Comm comm, int key, void *state, void *value, void *copy, int *flag) {
    (void)comm, (void)key, (void)state;
    *(intptr_t *)copy = 2 * (intptr_t)value, *flag = 1;
    return MPI_SUCCESS;
}

static int noting(MPI_Comm comm, int key, void *value, void *state) {
    (void)key;
    ((int *)state)[deletions++] = (int)(intptr_t)value;
    return MPI_Barrier(comm);
}

static void attributes_follow_their_callbacks(void) {
    int twice, never, same, flag, *bound;
    void *value;
    MPI_Comm a, b;
    MPI_Comm_create_keyval(doubling, noting, &twice, deleted);
    MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, MPI_COMM_NULL_DELETE_FN, &never, NULL);
    MPI_Comm_dup(WORLD, &a);
    MPI_Comm_set_attr(a, twice, (void *)1), MPI_Comm_set_attr(a, twice, (void *)3);
    MPI_Comm_set_attr(a, never, text);
    MPI_Comm_set_attr(MPI_COMM_SELF, twice, (void *)9);
    MPI_Comm_free_keyval(&twice);
    MPI_Comm_dup(a, &b);
    MPI_Comm_get_attr(b, never, &value, &flag);
    MPI_Comm_free(&b), MPI_Comm_free(&a);
    CHECK(!flag && twice == MPI_KEYVAL_INVALID && deletions == 3);
    CHECK(deleted[0] == 1 && deleted[1] == 6 && deleted[2] == 3);
    MPI_Attr_get(WORLD, MPI_TAG_UB, &bound, &flag);
    CHECK(flag && *bound >= 32767);

    MPI_Datatype copy;
    MPI_Type_create_keyval(MPI_TYPE_DUP_FN, MPI_TYPE_NULL_DELETE_FN, &same, NULL);
    MPI_Type_set_attr(MPI_INT, same, text);
    MPI_Type_dup(MPI_INT, &copy);
    MPI_Type_get_attr(copy, same, &value, &flag);
    CHECK(flag && value == text);
}

static void names_lose_their_last_spaces(void) {
    int len;
    MPI_Type_get_name(MPI_DOUBLE_INT, text, &len);
    CHECK(!strcmp(text, "MPI_DOUBLE_INT") && len == 14);
    MPI_Comm_set_name(WORLD, " all  ");
    MPI_Comm_get_name(WORLD, text, &len);
    CHECK(!strcmp(text, " all") && len == 4);
    MPI_Comm_get_name(MPI_COMM_NULL, text, &len);
    CHECK(!strcmp(text, "MPI_COMM_NULL"));
    MPI_Type_get_name(MPI_DATATYPE_NULL, text, &len);
    CHECK(!strcmp(text, "MPI_DATATYPE_NULL"));
    MPI_Win_get_name(MPI_WIN_NULL, text, &len);
    CHECK(!strcmp(text, "MPI_WIN_NULL"));
    MPI_Get_processor_name(text, &len);
    CHECK(len > 0 && len == (int)strlen(text));
}

static void memory_has_the_alignment_asked_for(void) {
    MPI_Info info;
    char *memory;
    MPI_Info_create(&info);
    MPI_Info_set(info, "mpi_minimum_memory_alignment", "8192");
    MPI_Alloc_mem(100, info, &memory);
    CHECK_EQ((uintptr_t)memory % 8192, 0);
    memset(memory, 1, 100);
    MPI_Free_mem(memory);
}

static void hearing(MPI_Comm *comm, int *code, ...) { heard = *comm == WORLD ? -1 : *code; }

static void a_handler_is_inherited_and_outlives_its_handle(void) {
    MPI_Errhandler handler, found;
    MPI_Comm parent, child;
    int class, code, len;
    MPI_Comm_create_errhandler(hearing, &handler);
    MPI_Comm_dup(WORLD, &parent);
    MPI_Comm_set_errhandler(parent, handler);
    MPI_Comm_split(parent, 0, 0, &child);
    MPI_Comm_get_errhandler(child, &found);
    CHECK(found == handler);
    MPI_Errhandler_free(&found), MPI_Errhandler_free(&handler);
    CHECK(MPI_Send(text, 1, MPI_CHAR, size, 0, child) == MPI_ERR_RANK && heard == MPI_ERR_RANK);

    MPI_Add_error_class(&class);
    MPI_Add_error_code(class, &code);
    MPI_Add_error_string(code, "out of tea");
    MPI_Comm_call_errhandler(child, code);
    MPI_Error_string(heard, text, &len);
    MPI_Error_class(heard, &code);
    CHECK(class > MPI_ERR_LASTCODE && code == class && !strcmp(text, "out of tea"));
}

int main(void) {
    int flag, level, minor;
    MPI_Initialized(&flag);
    MPI_Get_version(&level, &minor);
    CHECK(!flag && level == 5 && minor == 0);
    info_keeps_its_keys_in_order();
    MPI_Init_thread(NULL, NULL, MPI_THREAD_FUNNELED, &level);
    MPI_Comm_size(WORLD, &size);
    MPI_Is_thread_main(&flag);
    CHECK(flag && level == MPI_THREAD_FUNNELED);
    double before = MPI_Wtime();
    CHECK(MPI_Wtick() > 0 && MPI_Wtime() > before);

    attributes_follow_their_callbacks();
    names_lose_their_last_spaces();
    memory_has_the_alignment_asked_for();
    a_handler_is_inherited_and_outlives_its_handle();
    MPI_Finalize();
    MPI_Finalized(&flag);
    CHECK(flag && deletions == 4 && deleted[3] == 9);
    return 0;
}
