! Each kind of argument that the Fortran bindings convert, through `use mpi`.
module callbacks
  use mpi
  implicit none
  integer :: pair, handled = 0, deleted = 0
contains
  subroutine check(condition, what)
    logical, intent(in) :: condition
    character(*), intent(in) :: what
    if (.not. condition) error stop what
  end subroutine

  subroutine add_pairs(in, inout, length, datatype)
    integer :: length, datatype, in(2, length), inout(2, length)
    call check(datatype == pair, 'the datatype of an operation')
    inout = inout + in
  end subroutine

  subroutine on_error(comm, code)
    integer :: comm, code
    if (comm /= MPI_COMM_WORLD .and. comm /= MPI_COMM_NULL) handled = code
  end subroutine

  subroutine on_delete(comm, key, value, state, ierror)
    integer :: comm, key, ierror
    integer(MPI_ADDRESS_KIND) :: value, state
    if (comm /= MPI_COMM_NULL .and. key /= MPI_KEYVAL_INVALID) deleted = deleted + int(value + state)
    ierror = MPI_SUCCESS
  end subroutine
end module

program bindings
  use callbacks
  use iso_c_binding
  implicit none
  integer :: e, rank, ranks, before, after, provided

  call MPI_Init_thread(MPI_THREAD_FUNNELED, provided, e)
  call MPI_Comm_rank(MPI_COMM_WORLD, rank, e)
  call MPI_Comm_size(MPI_COMM_WORLD, ranks, e)
  before = modulo(rank - 1, ranks)
  after = modulo(rank + 1, ranks)
  call windows()
  call messages()
  call collectives()
  call strings()
  call attributes_and_errors()
  call MPI_Finalize(e)
  print '(a, i0)', 'passed on rank ', rank

contains
  subroutine windows()
    type(c_ptr) :: base
    real(8), pointer :: cells(:)
    real(8) :: own(2)
    integer :: win, bytes
    integer(MPI_ADDRESS_KIND) :: value
    logical :: found
    call MPI_Sizeof(own, bytes, e)
    call MPI_Win_allocate(2_MPI_ADDRESS_KIND * bytes, bytes, MPI_INFO_NULL, MPI_COMM_WORLD, base, win, e)
    call c_f_pointer(base, cells, [2])
    cells = 0
    own = [rank + 0.5d0, 1d0]
    call MPI_Win_fence(0, win, e)
    call MPI_Put(own, 1, MPI_REAL8, after, 0_MPI_ADDRESS_KIND, 1, MPI_REAL8, win, e)
    call MPI_Accumulate(own(2), 1, MPI_REAL8, 0, 1_MPI_ADDRESS_KIND, 1, MPI_REAL8, MPI_SUM, win, e)
    call MPI_Win_fence(0, win, e)
    call check(nint(2 * cells(1)) == 2 * before + 1 .and. nint(cells(2)) == merge(ranks, 0, rank == 0), 'a window')
    call MPI_Win_get_attr(win, MPI_WIN_SIZE, value, found, e)
    call check(found .and. value == 16, 'MPI_WIN_SIZE')
    call MPI_Win_free(win, e)
    call check(win == MPI_WIN_NULL, 'a freed handle')
  end subroutine

  subroutine messages()
    integer :: requests(3), status(MPI_STATUS_SIZE), index, count, indices(3), message, absolute
    integer, volatile :: got
    integer(MPI_ADDRESS_KIND) :: address(1)
    requests = MPI_REQUEST_NULL
    call MPI_Irecv(got, 1, MPI_INTEGER, before, 4, MPI_COMM_WORLD, requests(2), e)
    call MPI_Send(rank, 1, MPI_INTEGER, after, 4, MPI_COMM_WORLD, e)
    call MPI_Waitany(3, requests, index, status, e)
    call check(index == 2 .and. got == before .and. status(MPI_TAG) == 4, 'MPI_Waitany')
    call MPI_Waitany(3, requests, index, MPI_STATUS_IGNORE, e)
    call check(index == MPI_UNDEFINED .and. all(MPI_STATUS_IGNORE == 0), 'no request')

    call MPI_Get_address(got, address(1), e)
    call MPI_Type_create_struct(1, [1], address, [MPI_INTEGER], absolute, e)
    call MPI_Type_commit(absolute, e)
    call MPI_Isend(ranks, 1, MPI_INTEGER, after, 5, MPI_COMM_WORLD, requests(3), e)
    call MPI_Mprobe(before, 5, MPI_COMM_WORLD, message, status, e)
    call MPI_Mrecv(MPI_BOTTOM, 1, absolute, message, status, e)
    call MPI_Waitsome(3, requests, count, indices, MPI_STATUSES_IGNORE, e)
    call check(got == ranks .and. count == 1 .and. indices(1) == 3, 'MPI_BOTTOM and MPI_Waitsome')
  end subroutine

  subroutine collectives()
    integer, parameter :: quad = selected_real_kind(30)
    integer :: values(2), op, ring, got(2)
    integer(16) :: huge_sum
    real(quad) :: fine
    logical :: yes
    call MPI_Type_contiguous(2, MPI_INTEGER, pair, e)
    call MPI_Type_commit(pair, e)
    call MPI_Op_create(add_pairs, .true., op, e)
    values = [1, rank]
    call MPI_Allreduce(MPI_IN_PLACE, values, 1, pair, op, MPI_COMM_WORLD, e)
    call check(all(values == [ranks, ranks * (ranks - 1) / 2]), 'an operation in place')
    call MPI_Allreduce(rank == 0, yes, 1, MPI_LOGICAL, MPI_LOR, MPI_COMM_WORLD, e)
    call MPI_Allreduce(2_16**100, huge_sum, 1, MPI_INTEGER16, MPI_SUM, MPI_COMM_WORLD, e)
    call MPI_Allreduce(1 + 2.0_quad**(-100), fine, 1, MPI_REAL16, MPI_SUM, MPI_COMM_WORLD, e)
    call check(yes .and. huge_sum == ranks * 2_16**100, 'LOGICAL and INTEGER16')
    call check(nint((fine - ranks) * 2.0_quad**100) == ranks, 'REAL16')

    call MPI_Dist_graph_create_adjacent(MPI_COMM_WORLD, 1, [before], MPI_UNWEIGHTED, 1, [after], &
                                        MPI_UNWEIGHTED, MPI_INFO_NULL, .false., ring, e)
    call MPI_Dist_graph_neighbors_count(ring, got(1), got(2), yes, e)
    call MPI_Neighbor_alltoallw([rank, 7], [2], [0_MPI_ADDRESS_KIND], [MPI_INTEGER], &
                                got, [1], [0_MPI_ADDRESS_KIND], [pair], ring, e)
    call check(.not. yes .and. all(got == [before, 7]), 'MPI_UNWEIGHTED and arrays of datatypes')
  end subroutine

  subroutine strings()
    character(MPI_MAX_OBJECT_NAME) :: name
    character(8) :: value
    integer :: length, info
    logical :: found
    name = repeat('x', len(name))
    call MPI_Comm_get_name(MPI_COMM_WORLD, name, length, e)
    call check(name == 'MPI_COMM_WORLD' .and. length == 14, 'a name')
    call MPI_Info_create(info, e)
    call MPI_Info_set(info, ' key ', ' a value  ', e)
    length = 3
    call MPI_Info_get_string(info, 'key', length, value, found, e)
    call check(found .and. value == 'a v' .and. length == 7, 'MPI_Info_get_string')
    call MPI_Info_get(info, 'other', 8, value, found, e)
    call check(.not. found .and. value == 'a v', 'a missing key')
  end subroutine

  subroutine attributes_and_errors()
    integer :: key, first, second, handler, file
    integer(MPI_ADDRESS_KIND) :: value
    logical :: found
    call MPI_Comm_get_attr(MPI_COMM_WORLD, MPI_TAG_UB, value, found, e)
    call check(found .and. value == huge(0), 'MPI_TAG_UB')
    call MPI_Comm_create_keyval(MPI_COMM_DUP_FN, on_delete, key, 100_MPI_ADDRESS_KIND, e)
    call MPI_Comm_dup(MPI_COMM_WORLD, first, e)
    call MPI_Comm_set_attr(first, key, 5_MPI_ADDRESS_KIND, e)
    call MPI_Comm_dup(first, second, e)
    call MPI_Comm_free(first, e)
    call MPI_Comm_get_attr(second, key, value, found, e)
    call check(found .and. value == 5 .and. deleted == 105, 'an attribute')
    call MPI_Comm_create_errhandler(on_error, handler, e)
    call MPI_Comm_set_errhandler(second, handler, e)
    call MPI_File_open(second, 'name', MPI_MODE_RDONLY, MPI_INFO_NULL, file, e)
    call check(e == MPI_ERR_UNSUPPORTED_OPERATION .and. handled == e, 'an error handler')
  end subroutine
end program
