       IDENTIFICATION DIVISION.
       PROGRAM-ID. CONCORD.
      * TEXT WORK: BUILDS SENTENCES, SPLITS THEM A CHARACTER AT A TIME,
      * AND COUNTS THE WORDS IN A TABLE THAT IS SEARCHED SERIALLY.
       DATA DIVISION.
       WORKING-STORAGE SECTION.
       01  WS-PARM                 PIC X(12) VALUE SPACES.
       01  WS-SCALE                PIC 9(5) VALUE 10.
       01  WS-SEED                 PIC 9(9) COMP-5 VALUE 42.
       01  SYLLABLE-LIST           PIC X(36) VALUE
           "ba ke li mo nu prastrtheingor an qui".
       01  FILLER REDEFINES SYLLABLE-LIST.
           05  SYLLABLE            PIC X(3) OCCURS 12.
       01  SENTENCE-TEXT           PIC X(120).
       01  WS-POINTER              PIC 999.
       01  WS-AT                   PIC 999.
       01  WS-START                PIC 999.
       01  WS-PICK                 PIC 99.
       01  WS-WORD                 PIC X(24).
       01  WS-BACKWARDS            PIC X(24).
       01  WS-LENGTH               PIC 99.
       01  WORDS-KNOWN             PIC 9(4) COMP VALUE 0.
       01  WORD-TABLE.
           05  WORD-ENTRY OCCURS 0 TO 200 DEPENDING ON WORDS-KNOWN
                   INDEXED BY WX.
               10  WORD-TEXT       PIC X(24).
               10  WORD-USES       PIC 9(9).
       01  TOT-VOWELS              PIC 9(9) VALUE 0.
       01  TOT-LETTERS             PIC 9(9) VALUE 0.
       01  TOT-ENDINGS             PIC 9(9) VALUE 0.
       01  TOT-ORDERED             PIC 9(9) VALUE 0.
       01  WS-ROUNDS               PIC 9(9).
       PROCEDURE DIVISION.
       MAIN-LINE.
           ACCEPT WS-PARM FROM COMMAND-LINE
           IF WS-PARM NOT = SPACES
               COMPUTE WS-SCALE = FUNCTION NUMVAL (WS-PARM)
           END-IF
           COMPUTE WS-ROUNDS = WS-SCALE * 4000
           PERFORM WS-ROUNDS TIMES
               PERFORM MAKE-SENTENCE
               PERFORM SPLIT-SENTENCE
           END-PERFORM
           DISPLAY WORDS-KNOWN " WORDS, " TOT-LETTERS " LETTERS, "
               TOT-VOWELS " VOWELS, " TOT-ENDINGS " ENDINGS, "
               TOT-ORDERED " IN ORDER"
           PERFORM VARYING WX FROM 1 BY 29 UNTIL WX > WORDS-KNOWN
               DISPLAY WORD-TEXT (WX) WORD-USES (WX)
           END-PERFORM
           STOP RUN.
       MAKE-SENTENCE.
           MOVE SPACES TO SENTENCE-TEXT
           MOVE 1 TO WS-POINTER
           PERFORM 12 TIMES
               PERFORM ADD-SYLLABLE 2 TIMES
               STRING ", " DELIMITED BY SIZE
                   INTO SENTENCE-TEXT WITH POINTER WS-POINTER
           END-PERFORM
           INSPECT SENTENCE-TEXT REPLACING ALL "," BY " "
           INSPECT SENTENCE-TEXT TALLYING TOT-VOWELS
               FOR ALL "a" ALL "e" ALL "i" ALL "o" ALL "u"
           INSPECT SENTENCE-TEXT TALLYING TOT-ENDINGS FOR ALL "ing ".
       ADD-SYLLABLE.
           COMPUTE WS-SEED = FUNCTION MOD (WS-SEED * 1103 + 7, 999331)
           COMPUTE WS-PICK = 1 + FUNCTION MOD (WS-SEED, 12)
           STRING SYLLABLE (WS-PICK) DELIMITED BY SPACE
               INTO SENTENCE-TEXT WITH POINTER WS-POINTER.
       SPLIT-SENTENCE.
           MOVE 0 TO WS-START
           PERFORM VARYING WS-AT FROM 1 BY 1 UNTIL WS-AT > 120
               IF SENTENCE-TEXT (WS-AT:1) IS ALPHABETIC-LOWER
                       AND SENTENCE-TEXT (WS-AT:1) NOT = SPACE
                   IF WS-START = 0
                       MOVE WS-AT TO WS-START
                   END-IF
               ELSE
                   IF WS-START > 0
                       PERFORM COUNT-WORD
                       MOVE 0 TO WS-START
                   END-IF
               END-IF
           END-PERFORM.
       COUNT-WORD.
           MOVE FUNCTION UPPER-CASE
               (SENTENCE-TEXT (WS-START:WS-AT - WS-START)) TO WS-WORD
           MOVE FUNCTION LENGTH (FUNCTION TRIM (WS-WORD)) TO WS-LENGTH
           ADD WS-LENGTH TO TOT-LETTERS
           MOVE FUNCTION REVERSE (WS-WORD (1:WS-LENGTH)) TO WS-BACKWARDS
           IF WS-WORD < WS-BACKWARDS
               ADD 1 TO TOT-ORDERED
           END-IF
           SET WX TO 1
           SEARCH WORD-ENTRY
               AT END
                   ADD 1 TO WORDS-KNOWN
                   MOVE WS-WORD TO WORD-TEXT (WORDS-KNOWN)
                   MOVE 1 TO WORD-USES (WORDS-KNOWN)
               WHEN WORD-TEXT (WX) = WS-WORD
                   ADD 1 TO WORD-USES (WX)
           END-SEARCH.
