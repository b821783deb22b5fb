module marks
  use iso_c_binding
  interface
    subroutine mark(label, line) bind(c, name="mark_caller")
      import
      character(kind=c_char) :: label(*)
      integer(c_int), value :: line
    end subroutine
    integer(c_int) function await_end() bind(c)
      import
    end function
  end interface
  integer, volatile :: steps
end module

module sea
  use marks
contains
  subroutine swell()
    call mark("module" // c_null_char, 0)
    steps = 1
  end subroutine
end module

subroutine ripple()
  use marks
  call mark("external" // c_null_char, 0)
  call splash()
  steps = 2
contains
  subroutine splash()
    call mark("contained" // c_null_char, 0)
    steps = 3
  end subroutine
end subroutine

program waves
  use sea
  call mark("program" // c_null_char, 0)
  call swell()
  call ripple()
  !$omp parallel num_threads(1)
  call mark("region" // c_null_char, 0)
  steps = 4
  !$omp end parallel
  steps = await_end()
end program
