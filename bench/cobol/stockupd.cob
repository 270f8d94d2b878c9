       IDENTIFICATION DIVISION.
       PROGRAM-ID. STOCKUPD.
      * THE CLASSIC SEQUENTIAL UPDATE: MATCHES A MASTER FILE WITH ITS
      * TRANSACTIONS, WRITES A NEW MASTER, AND PRINTS A PAGED REPORT.
       ENVIRONMENT DIVISION.
       INPUT-OUTPUT SECTION.
       FILE-CONTROL.
           SELECT OLD-MASTER ASSIGN TO "stockupd.old".
           SELECT NEW-MASTER ASSIGN TO "stockupd.new".
           SELECT MOVEMENTS ASSIGN TO "stockupd.txt"
               ORGANIZATION IS LINE SEQUENTIAL.
           SELECT LISTING ASSIGN TO "stockupd.lst"
               ORGANIZATION IS LINE SEQUENTIAL.
       DATA DIVISION.
       FILE SECTION.
       FD  OLD-MASTER.
       01  OLD-RECORD              PIC X(80).
       FD  NEW-MASTER.
       01  NEW-RECORD              PIC X(80).
       FD  MOVEMENTS.
       01  MOVEMENT.
           05  MV-PART             PIC X(8).
           05  MV-KIND             PIC X.
               88  MV-RECEIPT      VALUE "R".
               88  MV-ISSUE        VALUE "I".
               88  MV-REPRICE      VALUE "P".
           05  MV-QUANTITY         PIC 9(5).
           05  MV-PRICE            PIC 9(5)V99.
           05  MV-DATE             PIC 9(8).
       FD  LISTING.
       01  PRINT-LINE              PIC X(100).
       WORKING-STORAGE SECTION.
       01  WS-PARM                 PIC X(12) VALUE SPACES.
       01  WS-SCALE                PIC 9(5) VALUE 10.
       01  WS-SEED                 PIC 9(9) COMP VALUE 7.
       01  WS-COUNT                PIC 9(8).
       01  WS-LIMIT                PIC 9(8).
       01  STOCK.
           05  ST-PART.
               10  ST-FAMILY       PIC X(5).
               10  FILLER          PIC X(3).
           05  ST-DESCRIPTION      PIC X(30).
           05  ST-ON-HAND          PIC S9(7) COMP-3.
           05  ST-REORDER          PIC S9(7) COMP-3.
           05  ST-COST             PIC S9(5)V9(4) COMP-3.
           05  ST-LAST-DATE        PIC 9(8).
           05  FILLER              PIC X(21).
       01  WS-FAMILY               PIC X(5) VALUE SPACES.
       01  WS-VALUE                PIC S9(11)V99.
       01  WS-LINES                PIC 99 VALUE 99.
       01  WS-PAGE                 PIC 9(6) VALUE 0.
       01  FAMILY-TOTALS.
           05  PARTS               PIC S9(9) COMP-3 VALUE 0.
           05  SHORTAGES           PIC S9(9) COMP-3 VALUE 0.
           05  WORTH               PIC S9(15)V99 COMP-3 VALUE 0.
       01  GRAND-TOTALS.
           05  PARTS               PIC S9(9) COMP-3 VALUE 0.
           05  SHORTAGES           PIC S9(9) COMP-3 VALUE 0.
           05  WORTH               PIC S9(15)V99 COMP-3 VALUE 0.
       01  HEADING-LINE.
           05  FILLER              PIC X(60) VALUE "STOCK STATUS".
           05  FILLER              PIC X(5) VALUE "PAGE".
           05  HL-PAGE             PIC ZZZ,ZZ9.
       01  DETAIL-LINE.
           05  DL-PART             PIC X(9).
           05  DL-DESCRIPTION      PIC X(31).
           05  DL-ON-HAND          PIC Z,ZZZ,ZZ9-.
           05  DL-COST             PIC $$$,$$9.9999.
           05  DL-VALUE            PIC BB***,***,**9.99CR.
           05  DL-DATE             PIC B9999/99/99B.
           05  DL-NOTE             PIC X(7).
       01  TOTAL-LINE.
           05  TL-NAME             PIC X(10).
           05  PARTS               PIC ZZZ,ZZZ,ZZ9.
           05  SHORTAGES           PIC ZZZ,ZZZ,ZZ9.
           05  WORTH               PIC --,---,---,---,--9.99.
       PROCEDURE DIVISION.
       MAIN-LINE.
           ACCEPT WS-PARM FROM COMMAND-LINE
           IF WS-PARM NOT = SPACES
               COMPUTE WS-SCALE = FUNCTION NUMVAL (WS-PARM)
           END-IF
           COMPUTE WS-LIMIT = WS-SCALE * 20000
           OPEN OUTPUT OLD-MASTER MOVEMENTS
           PERFORM MAKE-PART VARYING WS-COUNT FROM 1 BY 1
               UNTIL WS-COUNT > WS-LIMIT
           CLOSE OLD-MASTER MOVEMENTS
           OPEN INPUT OLD-MASTER MOVEMENTS OUTPUT NEW-MASTER LISTING
           PERFORM READ-MASTER
           PERFORM READ-MOVEMENT
           PERFORM UPDATE-PART UNTIL ST-PART = HIGH-VALUES
           PERFORM END-FAMILY
           CLOSE OLD-MASTER MOVEMENTS NEW-MASTER LISTING
           MOVE "ALL" TO TL-NAME
           MOVE CORRESPONDING GRAND-TOTALS TO TOTAL-LINE
           DISPLAY TOTAL-LINE
           DISPLAY HEADING-LINE
           DISPLAY DETAIL-LINE
           STOP RUN.
       MAKE-PART.
           PERFORM NEXT-RANDOM
           INITIALIZE STOCK
           MOVE WS-COUNT TO ST-PART MV-PART
           STRING "PART NUMBER " WS-COUNT DELIMITED BY SIZE
               INTO ST-DESCRIPTION
           COMPUTE ST-ON-HAND = FUNCTION MOD (WS-SEED, 900)
           MOVE 250 TO ST-REORDER
           COMPUTE ST-COST = FUNCTION MOD (WS-SEED, 77777) / 100
           MOVE 20200101 TO ST-LAST-DATE
           WRITE OLD-RECORD FROM STOCK
           PERFORM 2 TIMES
               PERFORM NEXT-RANDOM
               EVALUATE FUNCTION MOD (WS-SEED, 7)
                   WHEN 0 SET MV-REPRICE TO TRUE
                   WHEN 1 THRU 3 SET MV-RECEIPT TO TRUE
                   WHEN OTHER SET MV-ISSUE TO TRUE
               END-EVALUATE
               COMPUTE MV-QUANTITY = 1 + FUNCTION MOD (WS-SEED, 400)
               COMPUTE MV-PRICE = FUNCTION MOD (WS-SEED, 65521) / 100
               COMPUTE MV-DATE = 20240301 + FUNCTION MOD (WS-SEED, 28)
               WRITE MOVEMENT
           END-PERFORM.
       NEXT-RANDOM.
           COMPUTE WS-SEED =
               FUNCTION MOD (WS-SEED * 16807 + 11, 999999937).
       READ-MASTER.
           READ OLD-MASTER INTO STOCK
               AT END MOVE HIGH-VALUES TO ST-PART
           END-READ.
       READ-MOVEMENT.
           READ MOVEMENTS AT END MOVE HIGH-VALUES TO MV-PART END-READ.
       UPDATE-PART.
           IF ST-FAMILY NOT = WS-FAMILY
               PERFORM END-FAMILY
           END-IF
           PERFORM APPLY-MOVEMENT UNTIL MV-PART > ST-PART
           WRITE NEW-RECORD FROM STOCK
           MULTIPLY ST-ON-HAND BY ST-COST GIVING WS-VALUE ROUNDED
           ADD WS-VALUE TO WORTH OF FAMILY-TOTALS
           ADD 1 TO PARTS OF FAMILY-TOTALS
           MOVE SPACES TO DL-NOTE
           IF ST-ON-HAND < ST-REORDER
               MOVE "REORDER" TO DL-NOTE
               ADD 1 TO SHORTAGES OF FAMILY-TOTALS
           END-IF
           MOVE ST-PART TO DL-PART
           MOVE ST-DESCRIPTION TO DL-DESCRIPTION
           MOVE ST-ON-HAND TO DL-ON-HAND
           MOVE ST-COST TO DL-COST
           MOVE WS-VALUE TO DL-VALUE
           MOVE ST-LAST-DATE TO DL-DATE
           IF WS-LINES > 55
               ADD 1 TO WS-PAGE
               MOVE WS-PAGE TO HL-PAGE
               WRITE PRINT-LINE FROM HEADING-LINE AFTER ADVANCING PAGE
               MOVE 1 TO WS-LINES
           END-IF
           WRITE PRINT-LINE FROM DETAIL-LINE AFTER ADVANCING 1 LINE
           ADD 1 TO WS-LINES
           PERFORM READ-MASTER.
       APPLY-MOVEMENT.
           EVALUATE TRUE
               WHEN MV-ISSUE
                   SUBTRACT MV-QUANTITY FROM ST-ON-HAND
               WHEN MV-RECEIPT AND ST-ON-HAND > 0
                   COMPUTE ST-COST ROUNDED =
                       (ST-COST * ST-ON-HAND + MV-PRICE * MV-QUANTITY)
                       / (ST-ON-HAND + MV-QUANTITY)
                   ADD MV-QUANTITY TO ST-ON-HAND
               WHEN MV-RECEIPT
                   ADD MV-QUANTITY TO ST-ON-HAND
               WHEN OTHER
                   MOVE MV-PRICE TO ST-COST
           END-EVALUATE
           IF MV-DATE > ST-LAST-DATE
               MOVE MV-DATE TO ST-LAST-DATE
           END-IF
           PERFORM READ-MOVEMENT.
       END-FAMILY.
           MOVE WS-FAMILY TO TL-NAME
           MOVE CORRESPONDING FAMILY-TOTALS TO TOTAL-LINE
           WRITE PRINT-LINE FROM TOTAL-LINE AFTER ADVANCING 2 LINES
           ADD CORRESPONDING FAMILY-TOTALS TO GRAND-TOTALS
           INITIALIZE FAMILY-TOTALS
           MOVE ST-FAMILY TO WS-FAMILY.
