       IDENTIFICATION DIVISION.
       PROGRAM-ID. BONDS.
      * VALUES A PORTFOLIO THROUGH SUBPROGRAMS: DATE FUNCTIONS, POWERS
      * AND DIVISIONS ON PASSED RECORDS, AND A TWO-WAY TABLE OF TOTALS.
       DATA DIVISION.
       WORKING-STORAGE SECTION.
       01  WS-PARM                 PIC X(12) VALUE SPACES.
       01  WS-SCALE                PIC 9(5) VALUE 10.
       01  WS-NUMBER               PIC 9(9) COMP.
       01  WS-LIMIT                PIC 9(9) COMP.
       01  WS-PRICER               PIC X(8) VALUE "PRICER".
       01  WS-TEXT                 PIC X(12).
       01  WS-SHOWN                PIC Z(6)9.99.
       01  BOND.
           05  BD-FACE             PIC S9(7)V99 COMP-3.
           05  BD-COUPON           PIC SV9(4) COMP-3.
           05  BD-YIELD            PIC SV9(4) COMP-3.
           05  BD-YEARS            PIC S9(4) COMP.
           05  BD-PRICE            PIC S9(9)V99 COMP-3.
       01  DATES.
           05  DT-ISSUED           PIC 9(8).
           05  DT-TERM             PIC 9(5).
           05  DT-DUE.
               10  DT-YEAR         PIC 9(4).
               10  DT-MONTH        PIC 99.
               10  DT-DAY          PIC 99.
           05  DT-WEEKDAY          PIC 9.
       01  TOTALS.
           05  BY-MONTH OCCURS 12.
               10  BY-WEEKDAY OCCURS 5.
                   15  TOT-BONDS   PIC S9(7) COMP-3 VALUE 0.
                   15  TOT-PRICE   PIC S9(13)V99 COMP-3 VALUE 0.
       01  M                       PIC 99.
       01  D                       PIC 9.
       PROCEDURE DIVISION.
       MAIN-LINE.
           ACCEPT WS-PARM FROM COMMAND-LINE
           IF WS-PARM NOT = SPACES
               COMPUTE WS-SCALE = FUNCTION NUMVAL (WS-PARM)
           END-IF
           COMPUTE WS-LIMIT = WS-SCALE * 12000
           PERFORM VALUE-BOND VARYING WS-NUMBER FROM 1 BY 1
               UNTIL WS-NUMBER > WS-LIMIT
           PERFORM VARYING M FROM 1 BY 5 UNTIL M > 12
               PERFORM VARYING D FROM 1 BY 2 UNTIL D > 5
                   DISPLAY M " " D " " TOT-BONDS (M, D) " "
                       TOT-PRICE (M, D)
               END-PERFORM
           END-PERFORM
           STOP RUN.
       VALUE-BOND.
           COMPUTE WS-SHOWN = 500 + FUNCTION MOD (WS-NUMBER * 37, 9000)
           MOVE WS-SHOWN TO WS-TEXT
           COMPUTE BD-FACE = FUNCTION NUMVAL (WS-TEXT)
           COMPUTE BD-COUPON = FUNCTION MOD (WS-NUMBER, 61) / 800
           COMPUTE BD-YIELD = .005 + FUNCTION MOD (WS-NUMBER, 83) / 1000
           COMPUTE BD-YEARS = 1 + FUNCTION MOD (WS-NUMBER, 12)
           COMPUTE DT-ISSUED = 20150101 + FUNCTION MOD (WS-NUMBER, 28)
           COMPUTE DT-TERM = 365 * BD-YEARS
               + FUNCTION MOD (WS-NUMBER, 353)
           CALL "DUEDATE" USING DATES
           CALL WS-PRICER USING BOND
           ADD 1 TO TOT-BONDS (DT-MONTH, DT-WEEKDAY)
           ADD BD-PRICE TO TOT-PRICE (DT-MONTH, DT-WEEKDAY).
       END PROGRAM BONDS.

       IDENTIFICATION DIVISION.
       PROGRAM-ID. DUEDATE.
       DATA DIVISION.
       WORKING-STORAGE SECTION.
       01  WS-DAY                  PIC 9(7).
       LINKAGE SECTION.
       01  DATES.
           05  DT-ISSUED           PIC 9(8).
           05  DT-TERM             PIC 9(5).
           05  DT-DUE              PIC 9(8).
           05  DT-WEEKDAY          PIC 9.
               88  IS-WORKDAY      VALUE 1 THRU 5.
       PROCEDURE DIVISION USING DATES.
           COMPUTE WS-DAY = FUNCTION INTEGER-OF-DATE (DT-ISSUED)
               + DT-TERM - 1
           PERFORM WITH TEST AFTER UNTIL IS-WORKDAY
               ADD 1 TO WS-DAY
               COMPUTE DT-WEEKDAY = FUNCTION REM (WS-DAY, 7)
           END-PERFORM
           COMPUTE DT-DUE = FUNCTION DATE-OF-INTEGER (WS-DAY)
           GOBACK.
       END PROGRAM DUEDATE.

       IDENTIFICATION DIVISION.
       PROGRAM-ID. PRICER.
       DATA DIVISION.
       WORKING-STORAGE SECTION.
       01  WS-YEAR                 PIC S9(4) COMP.
       01  WS-FACTOR               PIC S9V9(12) COMP-3.
       01  WS-SUM                  PIC S9(9)V9(6) COMP-3.
       LINKAGE SECTION.
       01  BOND.
           05  BD-FACE             PIC S9(7)V99 COMP-3.
           05  BD-COUPON           PIC SV9(4) COMP-3.
           05  BD-YIELD            PIC SV9(4) COMP-3.
           05  BD-YEARS            PIC S9(4) COMP.
           05  BD-PRICE            PIC S9(9)V99 COMP-3.
       PROCEDURE DIVISION USING BOND.
           MOVE 1 TO WS-FACTOR
           MOVE 0 TO WS-SUM
           PERFORM VARYING WS-YEAR FROM 1 BY 1 UNTIL WS-YEAR > BD-YEARS
               COMPUTE WS-FACTOR ROUNDED = WS-FACTOR / (1 + BD-YIELD)
               COMPUTE WS-SUM ROUNDED =
                   WS-SUM + BD-FACE * BD-COUPON * WS-FACTOR
           END-PERFORM
           COMPUTE BD-PRICE ROUNDED =
               WS-SUM + BD-FACE / (1 + BD-YIELD) ** BD-YEARS
           GOBACK.
       END PROGRAM PRICER.
