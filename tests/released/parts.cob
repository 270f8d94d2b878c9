      *> LOAD writes an indexed file with two alternate keys. KILL also
      *> reopens it, deletes a record and waits to be killed. ADD adds
      *> a record. Without an argument, it lists the file by each key.
       IDENTIFICATION DIVISION.
       PROGRAM-ID. PARTS.
       ENVIRONMENT DIVISION.
       INPUT-OUTPUT SECTION.
       FILE-CONTROL.
           SELECT PART-FILE ASSIGN TO "parts.dat"
               ORGANIZATION IS INDEXED ACCESS IS DYNAMIC
               RECORD KEY IS PART-NUMBER
               ALTERNATE RECORD KEY IS BARCODE
               ALTERNATE RECORD KEY IS SHELF WITH DUPLICATES
               FILE STATUS IS PART-STATUS.
           SELECT SORT-FILE ASSIGN TO "sort.tmp".
           SELECT REPORT-FILE ASSIGN TO "report.txt"
               ORGANIZATION IS LINE SEQUENTIAL.
       DATA DIVISION.
       FILE SECTION.
       FD  PART-FILE.
       01  PART-RECORD.
           05 PART-NUMBER      PIC 9(4).
           05 BARCODE          PIC 9(5).
           05 SHELF            PIC 9.
           05 PRICE            PIC 9(3)V99.
           05 PART-NAME        PIC X(65).
       SD  SORT-FILE.
       01  SORT-RECORD.
           05 FILLER           PIC X(10).
           05 SORT-PRICE       PIC 9(3)V99.
           05 FILLER           PIC X(65).
       FD  REPORT-FILE.
       01  REPORT-LINE         PIC X(80).
       WORKING-STORAGE SECTION.
       01  ACTION              PIC X(4).
       01  PART-STATUS         PIC XX.
       01  PART-INDEX          PIC 9(4).
       01  EDITED-PRICE        PIC $$$9.99.
       PROCEDURE DIVISION.
       MAIN.
           ACCEPT ACTION FROM COMMAND-LINE
           EVALUATE ACTION
           WHEN "LOAD"
               PERFORM LOAD-PARTS
           WHEN "KILL"
               PERFORM LOAD-PARTS
               OPEN I-O PART-FILE
               MOVE 37 TO PART-NUMBER
               DELETE PART-FILE
               CALL "C$SLEEP" USING 60
           WHEN "ADD"
               OPEN I-O PART-FILE
               MOVE 61 TO PART-INDEX
               PERFORM WRITE-PART
               CLOSE PART-FILE
           WHEN OTHER
               PERFORM LIST-PARTS
           END-EVALUATE
           STOP RUN.
       LOAD-PARTS.
           OPEN OUTPUT PART-FILE
           PERFORM WRITE-PART VARYING PART-INDEX FROM 1 BY 1
               UNTIL PART-INDEX > 60
           MOVE 74 TO PART-NUMBER
           CLOSE PART-FILE
           OPEN I-O PART-FILE
           DELETE PART-FILE
           CLOSE PART-FILE.
       WRITE-PART.
           COMPUTE PART-NUMBER = FUNCTION MOD (PART-INDEX * 37, 101)
           COMPUTE BARCODE = FUNCTION MOD (PART-INDEX * 7919, 10007)
           COMPUTE SHELF = FUNCTION MOD (PART-INDEX, 7)
           COMPUTE PRICE ROUNDED = BARCODE / 13
           MOVE SPACES TO PART-NAME
           STRING "PART " PART-INDEX DELIMITED BY SIZE INTO PART-NAME
           WRITE PART-RECORD.
       LIST-PARTS.
           OPEN INPUT PART-FILE
           PERFORM LIST-REST
           MOVE 0 TO BARCODE
           START PART-FILE KEY >= BARCODE
           PERFORM LIST-REST
           MOVE 0 TO SHELF
           START PART-FILE KEY >= SHELF
           PERFORM LIST-REST
           CLOSE PART-FILE
           SORT SORT-FILE DESCENDING SORT-PRICE
               USING PART-FILE GIVING REPORT-FILE
           OPEN INPUT REPORT-FILE
           READ REPORT-FILE
           DISPLAY FUNCTION TRIM (REPORT-LINE)
           CLOSE REPORT-FILE.
       LIST-REST.
           READ PART-FILE NEXT
           PERFORM UNTIL PART-STATUS > "09"
               MOVE PRICE TO EDITED-PRICE
               DISPLAY PART-RECORD (1:10) EDITED-PRICE " "
                   FUNCTION TRIM (PART-NAME)
               READ PART-FILE NEXT
           END-PERFORM
           DISPLAY PART-STATUS.
