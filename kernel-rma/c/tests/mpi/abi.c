/* The rest of the ABI: conversions, the tool interface, small queries, and calls that are not supported. */
// test: nodes=1
// test: nodes=1 args=fatal status=1 prints="MPI_File_open: MPI_ERR_UNSUPPORTED_OPERATION: kernel-rma does not support files" only=host,sim because="an error ends a job in the same way everywhere"
#include "common.h"

#define ROUND_TRIP(Kind, handle)                                      \
    CHECK(MPI_##Kind##_fromint(MPI_##Kind##_toint(handle)) == handle); \
    CHECK(MPI_##Kind##_f2c(MPI_##Kind##_c2f(handle)) == handle)

static void conversions(void) {
    MPI_Datatype type = every_other_int();
    MPI_Group group;
    MPI_Info info;
    MPI_Request request;
    MPI_Status status, back;
    MPI_Fint words[MPI_F_STATUS_SIZE];
    int count;
    MPI_Comm_group(WORLD, &group);
    MPI_Info_create(&info);
    MPI_Irecv(&count, 1, MPI_INT, rank, 5, WORLD, &request);
    ROUND_TRIP(Type, type);
    ROUND_TRIP(Group, group);
    ROUND_TRIP(Info, info);
    ROUND_TRIP(Request, request);
    ROUND_TRIP(Op, MPI_MAXLOC);
    ROUND_TRIP(Errhandler, MPI_ERRORS_RETURN);
    ROUND_TRIP(Message, MPI_MESSAGE_NO_PROC);
    ROUND_TRIP(Win, MPI_WIN_NULL);
    ROUND_TRIP(File, MPI_FILE_NULL);
    ROUND_TRIP(Session, MPI_SESSION_NULL);
    CHECK_EQ(MPI_Type_toint(MPI_DOUBLE), 0x214);
    MPI_Send(&rank, 1, MPI_INT, rank, 5, WORLD);
    MPI_Wait(&request, &status);
    MPI_Status_c2f(&status, words);
    CHECK_EQ(words[MPI_F_TAG]++, 5);
    MPI_Status_f2c(words, &back);
    MPI_Get_count(&back, MPI_INT, &count);
    CHECK(count == 1 && MPI_Status_get_tag(&back, &count) == MPI_SUCCESS && count == 6);
}

static void tool_interface(void) {
    int number = -1;
    MPI_T_pvar_session session;
    CHECK_EQ(MPI_T_cvar_get_num(&number), MPI_T_ERR_NOT_INITIALIZED);
    CHECK_EQ(MPI_T_init_thread(MPI_THREAD_SINGLE, &number), MPI_SUCCESS);
    number = -1;
    CHECK(MPI_T_pvar_get_num(&number) == MPI_SUCCESS && number == 0);
    CHECK_EQ(MPI_T_cvar_get_index("ANY", &number), MPI_T_ERR_INVALID_NAME);
    CHECK_EQ(MPI_T_category_get_num_events(0, &number), MPI_T_ERR_INVALID_INDEX);
    CHECK_EQ(MPI_T_pvar_session_create(&session), MPI_SUCCESS);
    CHECK_EQ(MPI_T_pvar_start(session, MPI_T_PVAR_ALL_HANDLES), MPI_SUCCESS);
    CHECK_EQ(MPI_T_pvar_session_free(&session), MPI_SUCCESS);
    CHECK_EQ(MPI_T_pvar_stop(session, MPI_T_PVAR_ALL_HANDLES), MPI_T_ERR_INVALID_SESSION);
    CHECK_EQ(MPI_T_finalize(), MPI_SUCCESS);
    CHECK_EQ(MPI_T_finalize(), MPI_T_ERR_NOT_INITIALIZED);
}

static void external32(void) {
    struct record { long number; short pair[2]; long double real; } out = {-2, {1, 258}, -2.5L}, in = {0};
    /* -2.5 in IEEE's 128-bit format starts with c0 00 40. */
    const unsigned char expected[24] = {0xff, 0xff, 0xff, 0xfe, 0, 1, 1, 2, 0xc0, 0, 0x40};
    unsigned char packed[24];
    MPI_Aint at = 0, bytes, places[] = {0, (char *)out.pair - (char *)&out, (char *)&out.real - (char *)&out};
    MPI_Datatype type;
    MPI_Type_create_struct(3, (int[]){1, 2, 1}, places, (MPI_Datatype[]){MPI_LONG, MPI_SHORT, MPI_LONG_DOUBLE}, &type);
    MPI_Pack_external_size("external32", 1, committed(type), &bytes);
    MPI_Pack_external("external32", &out, 1, type, packed, sizeof packed, &at);
    CHECK(bytes == 24 && at == 24 && memcmp(packed, expected, 24) == 0);
    at = 0;
    MPI_Unpack_external("external32", packed, sizeof packed, &at, &in, 1, type);
    CHECK(in.number == -2 && in.pair[1] == 258 && in.real == -2.5L);
    CHECK_EQ(MPI_Pack_external_size("other", 1, type, &bytes), MPI_ERR_UNSUPPORTED_DATAREP);
}

static void small_queries(void) {
    MPI_Datatype type, again;
    MPI_Info info;
    MPI_Comm parent;
    char text[MPI_MAX_ERROR_STRING];
    int number, flag, class, code, none;
    MPI_Type_create_f90_real(7, MPI_UNDEFINED, &type);
    MPI_Type_create_f90_real(7, MPI_UNDEFINED, &again);
    MPI_Type_size(type, &number);
    MPI_Type_get_envelope(type, &flag, &none, &none, &code);
    CHECK(type == again && number == 8 && flag == 2 && none == 0 && code == MPI_COMBINER_F90_REAL);
    MPI_Type_get_value_index(MPI_DOUBLE, MPI_INT, &type);
    CHECK(type == MPI_DOUBLE_INT);
    MPI_Comm_get_parent(&parent);
    CHECK(parent == MPI_COMM_NULL && MPI_Pcontrol(1, "more") == MPI_SUCCESS);
    MPI_Abi_get_info(&info);
    MPI_Info_get(info, "mpi_aint_size", 9, text, &flag);
    CHECK(flag && atoi(text) == sizeof(void *));
    MPI_Info_create_env(3, (char *[]){"name", "a", "b"}, &info);
    MPI_Info_get(info, "argv", 9, text, &flag);
    CHECK(flag && strcmp(text, "a b") == 0);
    MPI_Add_error_class(&class);
    MPI_Add_error_code(class, &code);
    CHECK_EQ(MPI_Remove_error_class(class), MPI_ERR_ARG);
    CHECK_EQ(MPI_Remove_error_code(code), MPI_SUCCESS);
    CHECK_EQ(MPI_Remove_error_class(class), MPI_SUCCESS);
    CHECK_EQ(MPI_Error_class(code, &class), MPI_ERR_ARG);
}

static void refused(int code, const char *call) {
    char text[MPI_MAX_ERROR_STRING];
    int length;
    CHECK_EQ(code, MPI_ERR_UNSUPPORTED_OPERATION);
    MPI_Error_string(code, text, &length);
    CHECK(strstr(text, call));
}

int main(int argc, char **argv) {
    MPI_Session session;
    MPI_Request request;
    MPI_File file;
    MPI_Comm comm;
    refused(MPI_Session_init(MPI_INFO_NULL, MPI_ERRORS_RETURN, &session), "MPI_Session_init");
    tool_interface();
    start();
    if (argc == 1) MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_RETURN);
    refused(MPI_File_open(WORLD, argv[0], MPI_MODE_RDONLY, MPI_INFO_NULL, &file), "MPI_File_open");
    refused(MPI_Barrier_init(WORLD, MPI_INFO_NULL, &request), "MPI_Barrier_init");
    refused(MPI_Pready(0, MPI_REQUEST_NULL), "MPI_Pready");
    refused(MPI_Comm_spawn("a", MPI_ARGV_NULL, 1, MPI_INFO_NULL, 0, WORLD, &comm, MPI_ERRCODES_IGNORE), "MPI_Comm_spawn");
    conversions();
    external32();
    small_queries();
    return MPI_Finalize();
}
