! Fortran's own file statements on files that were closed early. The daemons must be paused, so
! that a file is complete only if the statement waited for it.
program guards
    use mpi
    implicit none
    integer, parameter :: block = 4096
    integer :: rank, ranks, error, unit, i
    integer(kind=8) :: bytes

    call MPI_Init(error)
    call MPI_Comm_rank(MPI_COMM_WORLD, rank, error)
    call MPI_Comm_size(MPI_COMM_WORLD, ranks, error)

    call checkpoint('read')
    if (rank == 0) call expect_whole('read')

    call checkpoint('inquired')
    if (rank == 0) then
        inquire (file='inquired', size=bytes)
        if (bytes /= 4 * block * ranks) error stop 'inquire saw a short file'
    end if

    call checkpoint('temporary')
    if (rank == 0) then
        call rename('temporary', 'renamed')
        call expect_whole('renamed')
    end if

    call checkpoint('replaced')
    if (rank == 0) then
        open (newunit=unit, file='replaced', access='stream', status='replace')
        write (unit) 'short'
        close (unit)
    end if

    call MPI_Barrier(MPI_COMM_WORLD, error)
    call MPI_Finalize(error)

contains

    subroutine checkpoint(path)
        character(*), intent(in) :: path
        integer :: file, values(block)
        values = [(rank * block + i, i=1, block)]
        call MPI_File_open(MPI_COMM_WORLD, path, MPI_MODE_CREATE + MPI_MODE_WRONLY, &
                           MPI_INFO_NULL, file, error)
        if (error /= MPI_SUCCESS) error stop 'open failed'
        call MPI_File_write_at_all(file, int(4 * block * rank, MPI_OFFSET_KIND), values, block, &
                                   MPI_INTEGER, MPI_STATUS_IGNORE, error)
        if (error /= MPI_SUCCESS) error stop 'write failed'
        call MPI_File_close(file, error)
        if (error /= MPI_SUCCESS) error stop 'close failed'
    end subroutine

    subroutine expect_whole(path)
        character(*), intent(in) :: path
        integer :: values(block * ranks)
        open (newunit=unit, file=path, access='stream', status='old', action='read')
        read (unit) values
        close (unit)
        if (any(values /= [(i, i=1, block * ranks)])) error stop 'wrong values'
    end subroutine

end program
