      * Calls TAX by its literal name, and PAYSLIP through a data item.
       IDENTIFICATION DIVISION.
       PROGRAM-ID. PAYROLL.
       DATA DIVISION.
       WORKING-STORAGE SECTION.
       01  GROSS-PAY       PIC 9(5)V99.
       01  TAX-DUE         PIC 9(5)V99.
       01  PRINTER-NAME    PIC X(8) VALUE "PAYSLIP".
       PROCEDURE DIVISION.
           PERFORM VARYING GROSS-PAY FROM 1500 BY 1250.50
                   UNTIL GROSS-PAY > 3000
               CALL "TAX" USING GROSS-PAY TAX-DUE
               CALL PRINTER-NAME USING GROSS-PAY TAX-DUE
           END-PERFORM
           STOP RUN.
