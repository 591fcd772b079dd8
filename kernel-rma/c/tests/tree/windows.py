"""mpi4py's windows, and its messages of objects, which use matched probes."""

from array import array

from mpi4py import MPI

world = MPI.COMM_WORLD
rank, size = world.rank, world.size
before, after = (rank - 1) % size, (rank + 1) % size
assert MPI.Get_library_version().startswith("kernel-rma")

window = MPI.Win.Allocate(16, 8, comm=world)
cells = memoryview(window.tomemory()).cast("q")
cells[0] = cells[1] = 0
world.Barrier()
ticket = array("q", [-1])
window.Lock_all()
window.Put(array("q", [rank + 1]), after, 0)
window.Fetch_and_op(array("q", [1]), ticket, 0, 1, MPI.SUM)
window.Unlock_all()
assert sorted(world.allgather(ticket[0])) == list(range(size))
assert cells[0] == before + 1
window.Free()

assert world.sendrecv({"from": rank}, after, source=before) == {"from": before}
try:
    MPI.File.Open(world, __file__)
except MPI.Exception as error:
    assert error.Get_error_class() == MPI.ERR_UNSUPPORTED_OPERATION
    print("passed on rank", rank)
