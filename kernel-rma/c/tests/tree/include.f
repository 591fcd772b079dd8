C     A program in fixed form, with mpif.h.
      PROGRAM SUM
      IMPLICIT NONE
      INCLUDE 'mpif.h'
      INTEGER E, RANKS, TOTAL
      DOUBLE PRECISION START
      CALL MPI_INIT(E)
      START = MPI_WTIME()
      CALL MPI_COMM_SIZE(MPI_COMM_WORLD, RANKS, E)
      TOTAL = 3
      CALL MPI_ALLREDUCE(MPI_IN_PLACE, TOTAL, 1, MPI_INTEGER, MPI_SUM,
     &                   MPI_COMM_WORLD, E)
      IF (TOTAL .NE. 3 * RANKS .OR. MPI_WTIME() .LE. START) ERROR STOP 1
      CALL MPI_FINALIZE(E)
      PRINT '(A, I0)', 'ranks ', RANKS
      END
