000100 IDENTIFICATION DIVISION.                                         SEQUENCE
000200 PROGRAM-ID. FIXED-FORM.
000300 AUTHOR. O'NOBODY, WHOSE COMMENT-ENTRY
           GOES ON.
       ENVIRONMENT DIVISION.
       CONFIGURATION SECTION.
       SPECIAL-NAMES. DECIMAL-POINT IS COMMA CURRENCY SIGN IS "F".
       DATA DIVISION.
       WORKING-STORAGE SECTION.
       78  WIDTH VALUE 2 + 3.
       COPY "money.cpy" REPLACING ==:P:== BY ==NET==
                          LEADING ==OLD== BY ==NEW==.
       01  LONG PIC X(70) VALUE "a literal that runs up to the
      -    "margin".
       >>DEFINE CONSTANT LOUD AS 1
       REPLACE ==SAY== BY ==DISPLAY "> "==.
       procedure division.
	   move 1234,5 to net-amount *> after a tab
      D    DISPLAY "debugging".
           SAY NET-AMOUNT NEW-NOTE LONG.
       >>IF LOUD DEFINED
           SAY "loud".
       >>ELSE
           SAY "quiet".
       >>END-IF
       >>SOURCE FORMAT FREE
STOP RUN.
