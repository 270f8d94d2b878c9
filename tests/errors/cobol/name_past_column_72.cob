      * This comment shows that the format is fixed.
       IDENTIFICATION DIVISION.
       PROGRAM-ID. T.
       DATA DIVISION.
       WORKING-STORAGE SECTION.
       01  GRAND-TOTAL PIC 9.
       PROCEDURE DIVISION.
           MOVE 1                                          TO GRAND-TOTAL
           STOP RUN.
