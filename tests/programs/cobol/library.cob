identification division. program-id. routines.
environment division. input-output section. file-control.
    select notes assign to notes-name organization line sequential file status is notes-status.
data division. file section.
fd notes. 01 note-line pic x(10).
working-storage section.
01 notes-name pic x(30) value "first.txt".
01 notes-status pic xx.
01 details.
   05 file-size pic 9(18) comp.
   05 file-day pic x comp-x.
   05 file-month pic x comp-x.
   05 file-year pic xx comp-x.
   05 file-time pic x(4).
01 shown pic -(5)9.
01 outcome binary-long.
01 letters pic x(8) value "Mixed Up".
01 mask pic x(4) value x"20202020".
01 pause pic 9v99 value 0.01.
procedure division.
    open output notes write note-line from "kept" close notes
    call "CBL_CHECK_FILE_EXIST" using notes-name details perform show
    move file-size to shown display "size " shown
    if file-year > 2000 and file-month >= 1 and <= 12 and file-day >= 1 and <= 31 display "dated" end-if
    call "CBL_CHECK_FILE_EXIST" using "absent" details perform show
    call "CBL_CREATE_DIR" using "kept" perform show
    call "CBL_CREATE_DIR" using "kept" perform show
    call "CBL_COPY_FILE" using notes-name "kept/second.txt" perform show
    call "CBL_COPY_FILE" using "absent" "third.txt" perform show
    call "CBL_RENAME_FILE" using "kept/second.txt" '"with space"' perform show
    call "CBL_RENAME_FILE" using "absent" "third.txt" perform show
    move "with space" to notes-name
    open input notes read notes close notes display note-line notes-status
    set environment "DD_MAPPED" to "with space"
    call "CBL_DELETE_FILE" using "MAPPED" perform show
    call "CBL_DELETE_FILE" using z"first.txt" returning outcome display outcome
    call "CBL_DELETE_FILE" using notes-name perform show
    call "CBL_DELETE_DIR" using "kept" perform show
    call "CBL_DELETE_DIR" using "kept" perform show
    call "CBL_TOUPPER" using letters by value 3 display letters
    call "C$TOLOWER" using letters by value length of letters display letters
    call "CBL_XOR" using mask letters by value 4 display letters
    call "CBL_OR" using mask letters by value 2 display letters
    call "CBL_NOT" using mask by value 4
    call "CBL_AND" using mask letters by value 1 display letters
    call "C$SLEEP" using pause perform show
    goback returning 0.
show.
    move return-code to shown display shown.
