      *> Loads 300-byte records in key order, then reads and rewrites
      *> each in a scattered order. Usage: policies count
       IDENTIFICATION DIVISION.
       PROGRAM-ID. POLICIES.
       ENVIRONMENT DIVISION.
       INPUT-OUTPUT SECTION.
       FILE-CONTROL.
           SELECT POLICY-FILE ASSIGN TO "policies.dat"
               ORGANIZATION IS INDEXED ACCESS IS DYNAMIC
               RECORD KEY IS POLICY-NUMBER.
       DATA DIVISION.
       FILE SECTION.
       FD  POLICY-FILE.
       01  POLICY-RECORD.
           05 POLICY-NUMBER    PIC 9(11).
           05 PREMIUM          PIC 9(9).
           05 TERMS            PIC X(280).
       WORKING-STORAGE SECTION.
       01  COUNT-ARGUMENT      PIC X(10).
       01  RECORD-COUNT        PIC 9(9) COMP-5.
       01  RECORD-INDEX        PIC 9(9) COMP-5.
       01  PRODUCT             PIC 9(18) COMP-5.
       01  QUOTIENT            PIC 9(18) COMP-5.
       01  TOTAL               PIC 9(18) VALUE 0.
       PROCEDURE DIVISION.
           ACCEPT COUNT-ARGUMENT FROM ARGUMENT-VALUE
           COMPUTE RECORD-COUNT = FUNCTION NUMVAL (COUNT-ARGUMENT)
           OPEN OUTPUT POLICY-FILE
           PERFORM VARYING RECORD-INDEX FROM 0 BY 1
                   UNTIL RECORD-INDEX = RECORD-COUNT
               MOVE RECORD-INDEX TO POLICY-NUMBER PREMIUM
               MOVE "THIRD PARTY, FIRE AND THEFT" TO TERMS
               WRITE POLICY-RECORD
           END-PERFORM
           CLOSE POLICY-FILE
           OPEN I-O POLICY-FILE
           PERFORM VARYING RECORD-INDEX FROM 0 BY 1
                   UNTIL RECORD-INDEX = RECORD-COUNT
      *>       The multiplier is prime, so each record comes up once.
               MULTIPLY RECORD-INDEX BY 982451653 GIVING PRODUCT
               DIVIDE PRODUCT BY RECORD-COUNT GIVING QUOTIENT
                   REMAINDER POLICY-NUMBER
               READ POLICY-FILE
               ADD 25 TO PREMIUM
               REWRITE POLICY-RECORD
               ADD PREMIUM TO TOTAL
           END-PERFORM
           CLOSE POLICY-FILE
           DISPLAY TOTAL
           STOP RUN.
