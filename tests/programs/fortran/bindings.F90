! Writes, reads back and closes a file through one of MPI's three Fortran bindings, which reach the
! C library by different names. The n-th integer of the file is n.
#ifdef BINDING_f08
#define HANDLE(kind) type(kind)
#else
#define HANDLE(kind) integer
#endif

program bindings
#if defined(BINDING_f08)
    use mpi_f08
#elif defined(BINDING_module)
    use mpi
#endif
    implicit none
#ifdef BINDING_include
    include 'mpif.h'
#endif
    integer, parameter :: block = 250, rounds = 4
    HANDLE(MPI_File) :: file
    HANDLE(MPI_Datatype) :: filetype
    HANDLE(MPI_Request) :: request
    HANDLE(MPI_Info) :: info
#ifdef BINDING_f08
    type(MPI_Status) :: status
#else
    integer :: status(MPI_STATUS_SIZE)
#endif
    integer :: rank, ranks, error, count, round, i
    integer, asynchronous :: values(block, rounds), again(block, rounds)
    integer(kind=MPI_OFFSET_KIND) :: offset

    call MPI_Init(error)
    call MPI_Comm_rank(MPI_COMM_WORLD, rank, error)
    call MPI_Comm_size(MPI_COMM_WORLD, ranks, error)
    call MPI_File_set_errhandler(MPI_FILE_NULL, MPI_ERRORS_ARE_FATAL, error)
    do round = 1, rounds
        values(:, round) = [(((round - 1) * ranks + rank) * block + i, i = 1, block)]
    end do

    call MPI_Info_create(info, error)
    call MPI_Info_set(info, 'local_cache_flush_flag', 'onclose', error)
    call MPI_File_open(MPI_COMM_WORLD, 'data  ', MPI_MODE_CREATE + MPI_MODE_RDWR, info, file, error)
    call MPI_Type_vector(rounds, block, ranks * block, MPI_INTEGER, filetype, error)
    call MPI_Type_commit(filetype, error)
    offset = 4 * rank * block
    call MPI_File_set_view(file, offset, MPI_INTEGER, filetype, 'native', MPI_INFO_NULL, error)

    call MPI_File_write_all(file, values(:, 1), block, MPI_INTEGER, status, error)
    call MPI_Get_count(status, MPI_INTEGER, count, error)
    call expect(count == block, 'the count of a collective write')
    call MPI_File_iwrite(file, values(:, 2), block, MPI_INTEGER, request, error)
    call MPI_Wait(request, status, error)
    call MPI_Get_count(status, MPI_INTEGER, count, error)
    call expect(count == block, 'the count of a nonblocking write')
    call MPI_File_write_all_begin(file, values(:, 3), block, MPI_INTEGER, error)
    call MPI_File_write_all_end(file, values(:, 3), MPI_STATUS_IGNORE, error)
    call MPI_File_get_position(file, offset, error)
    call expect(offset == 3 * block, 'the position')
    call MPI_Barrier(MPI_COMM_WORLD, error)
    call MPI_File_get_size(file, offset, error)
    call expect(offset == 4 * 3 * ranks * block, 'the size that MPI gives')
    call expect(is_stored(0_MPI_OFFSET_KIND), 'the size while all is pending')
    call MPI_Barrier(MPI_COMM_WORLD, error)

    call MPI_File_sync(file, error)
    call MPI_Barrier(MPI_COMM_WORLD, error)
    call expect(is_stored(offset), 'the size after sync')
    call MPI_Barrier(MPI_COMM_WORLD, error)
    offset = 3 * block
    call MPI_File_write_at(file, offset, values(:, 4), block, MPI_INTEGER, status, error)
    offset = 0
    call MPI_File_read_at_all(file, offset, again(:, 1), rounds * block, MPI_INTEGER, status, error)
    call expect(all(again == values), 'what was read back')
    call MPI_File_close(file, error)
    call expect(file == MPI_FILE_NULL, 'the closed handle')

    call MPI_Type_free(filetype, error)
    call MPI_Info_free(info, error)
    call MPI_Finalize(error)

contains

    subroutine expect(condition, what)
        logical, intent(in) :: condition
        character(*), intent(in) :: what
        if (condition) return
        print *, 'rank', rank, ': wrong: ', what
        error stop 1
    end subroutine

    ! Another process looks, since this one's own look would wait for what is pending.
    logical function is_stored(bytes)
        integer(kind=MPI_OFFSET_KIND), intent(in) :: bytes
        character(64) :: command
        integer :: exit_status
        write (command, '(a, i0)') 'test $(stat -c %s data) = ', bytes
        exit_status = 1
        call execute_command_line(command, exitstat=exit_status)
        is_stored = exit_status == 0
    end function
end program
