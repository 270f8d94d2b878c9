//! The reserved words. Those that mean something in one place only, such as `CYCLE`, are ordinary words.

macro_rules! keywords {
    ($($variant:ident $spelling:literal $($synonym:literal)*,)*) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
        pub enum Keyword {
            $($variant,)*
        }

        impl Keyword {
            pub const ALL: &[Self] = &[$(Self::$variant,)*];

            /// `word` is in upper case.
            pub fn find(word: &str) -> Option<Self> {
                match word {
                    $($spelling $(| $synonym)* => Some(Self::$variant),)*
                    _ => None,
                }
            }

            pub fn as_str(self) -> &'static str {
                match self {
                    $(Self::$variant => $spelling,)*
                }
            }
        }
    };
}

impl Keyword {
    pub fn has_scope_terminator(self) -> bool {
        self <= Self::Xml
    }

    pub fn is_verb(self) -> bool {
        self <= Self::Use
    }
}

keywords! {
    // Verbs that have an END- word.
    Accept "ACCEPT", Add "ADD", Call "CALL", Compute "COMPUTE", Delete "DELETE", Display "DISPLAY", Divide "DIVIDE",
    Evaluate "EVALUATE", If "IF", Json "JSON", Multiply "MULTIPLY", Perform "PERFORM", Read "READ", Return "RETURN",
    Rewrite "REWRITE", Search "SEARCH", Start "START", String "STRING", Subtract "SUBTRACT", Unstring "UNSTRING",
    Write "WRITE", Xml "XML",
    // The other verbs.
    Allocate "ALLOCATE", Alter "ALTER", Cancel "CANCEL", Close "CLOSE", Commit "COMMIT", Continue "CONTINUE",
    Entry "ENTRY", Exec "EXEC", Exit "EXIT", Free "FREE", Generate "GENERATE", Go "GO", Goback "GOBACK",
    Initialize "INITIALIZE" "INITIALISE", Initiate "INITIATE", Inspect "INSPECT", Merge "MERGE", Move "MOVE",
    Open "OPEN", Release "RELEASE", Rollback "ROLLBACK", Set "SET", Sort "SORT", Stop "STOP", Suppress "SUPPRESS",
    Terminate "TERMINATE", Unlock "UNLOCK", Use "USE",
    // The rest.
    Access "ACCESS", Address "ADDRESS", Advancing "ADVANCING", After "AFTER", All "ALL", Alphabet "ALPHABET",
    Alphabetic "ALPHABETIC", AlphabeticLower "ALPHABETIC-LOWER", AlphabeticUpper "ALPHABETIC-UPPER",
    Alphanumeric "ALPHANUMERIC", AlphanumericEdited "ALPHANUMERIC-EDITED", Also "ALSO", Alternate "ALTERNATE",
    And "AND", Any "ANY", Area "AREA" "AREAS", As "AS", Ascending "ASCENDING", Assign "ASSIGN", At "AT",
    Based "BASED", Before "BEFORE", Binary "BINARY" "COMP" "COMPUTATIONAL" "COMP-4" "COMPUTATIONAL-4",
    BinaryChar "BINARY-CHAR", BinaryShort "BINARY-SHORT", BinaryLong "BINARY-LONG" "BINARY-INT",
    BinaryDouble "BINARY-DOUBLE" "BINARY-LONG-LONG" "BINARY-C-LONG", Blank "BLANK", Block "BLOCK", Bottom "BOTTOM",
    By "BY", Characters "CHARACTERS" "CHARACTER", Class "CLASS", Code "CODE", CodeSet "CODE-SET",
    Collating "COLLATING", Column "COLUMN" "COL", Common "COMMON", Communication "COMMUNICATION",
    Comp1 "COMP-1" "COMPUTATIONAL-1" "FLOAT-SHORT", Comp2 "COMP-2" "COMPUTATIONAL-2" "FLOAT-LONG",
    Comp3 "COMP-3" "COMPUTATIONAL-3" "PACKED-DECIMAL", Comp5 "COMP-5" "COMPUTATIONAL-5",
    Comp6 "COMP-6" "COMPUTATIONAL-6", CompX "COMP-X" "COMPUTATIONAL-X", Configuration "CONFIGURATION",
    Constant "CONSTANT", Contains "CONTAINS", Content "CONTENT", Control "CONTROL" "CONTROLS",
    Converting "CONVERTING", Corresponding "CORRESPONDING" "CORR", Count "COUNT", Currency "CURRENCY", Data "DATA",
    DecimalPoint "DECIMAL-POINT", Declaratives "DECLARATIVES", Default "DEFAULT", Delimited "DELIMITED",
    Delimiter "DELIMITER", Depending "DEPENDING", Descending "DESCENDING", Detail "DETAIL" "DE", Division "DIVISION",
    Down "DOWN", Duplicates "DUPLICATES", Dynamic "DYNAMIC", Else "ELSE", End "END", EndOfPage "END-OF-PAGE" "EOP",
    Environment "ENVIRONMENT", Equal "EQUAL" "EQUALS", Error "ERROR", Exception "EXCEPTION", Extend "EXTEND",
    External "EXTERNAL", False "FALSE", Fd "FD", File "FILE", FileControl "FILE-CONTROL", Filler "FILLER",
    Final "FINAL", First "FIRST", Footing "FOOTING", For "FOR", Forever "FOREVER", From "FROM", Function "FUNCTION",
    FunctionId "FUNCTION-ID", Giving "GIVING", Global "GLOBAL", Greater "GREATER", Group "GROUP", Heading "HEADING",
    HighValue "HIGH-VALUE" "HIGH-VALUES", IO "I-O", IOControl "I-O-CONTROL", Identification "IDENTIFICATION",
    Index "INDEX", Indexed "INDEXED", Indicate "INDICATE", Initial "INITIAL", Input "INPUT",
    InputOutput "INPUT-OUTPUT", Into "INTO", Invalid "INVALID", Is "IS" "ARE", Justified "JUSTIFIED" "JUST",
    Key "KEY", Label "LABEL", Last "LAST", Leading "LEADING", Left "LEFT", Length "LENGTH", Less "LESS",
    Limit "LIMIT" "LIMITS", Linage "LINAGE", Line "LINE" "LINES", Linkage "LINKAGE", LocalStorage "LOCAL-STORAGE",
    Lock "LOCK", LowValue "LOW-VALUE" "LOW-VALUES", Mode "MODE", Negative "NEGATIVE", Next "NEXT", No "NO", Not "NOT",
    Null "NULL" "NULLS", Number "NUMBER", Numeric "NUMERIC", NumericEdited "NUMERIC-EDITED",
    ObjectComputer "OBJECT-COMPUTER", Occurs "OCCURS", Of "OF" "IN", Off "OFF", Omitted "OMITTED", On "ON",
    Optional "OPTIONAL", Or "OR", Order "ORDER", Organization "ORGANIZATION" "ORGANISATION", Other "OTHER",
    Output "OUTPUT", Overflow "OVERFLOW", Padding "PADDING", Page "PAGE", Picture "PICTURE" "PIC", Paragraph "PARAGRAPH", Previous "PREVIOUS", Initialized "INITIALIZED",
    Plus "PLUS",
    Pointer "POINTER", Positive "POSITIVE", Procedure "PROCEDURE", Proceed "PROCEED", Program "PROGRAM",
    ProgramId "PROGRAM-ID", ProgramPointer "PROGRAM-POINTER" "PROCEDURE-POINTER", Quote "QUOTE" "QUOTES",
    Random "RANDOM", Rd "RD", Record "RECORD", Recording "RECORDING", Records "RECORDS", Redefines "REDEFINES",
    Reel "REEL" "UNIT", Reference "REFERENCE", Relative "RELATIVE", Remainder "REMAINDER", Removal "REMOVAL",
    Renames "RENAMES", Replacing "REPLACING", Report "REPORT" "REPORTS", Reporting "REPORTING",
    Repository "REPOSITORY", Reserve "RESERVE", Reset "RESET", Returning "RETURNING", Reversed "REVERSED",
    Rewind "REWIND", Right "RIGHT", Rounded "ROUNDED", Run "RUN", Same "SAME", Screen "SCREEN", Sd "SD",
    Section "SECTION", Select "SELECT", Sentence "SENTENCE", Separate "SEPARATE", Sequence "SEQUENCE",
    Sequential "SEQUENTIAL", Sharing "SHARING", Sign "SIGN", Signed "SIGNED", Size "SIZE", Source "SOURCE",
    SourceComputer "SOURCE-COMPUTER", Space "SPACE" "SPACES", SpecialNames "SPECIAL-NAMES", Standard "STANDARD",
    Status "STATUS", Sum "SUM", Symbolic "SYMBOLIC", Synchronized "SYNCHRONIZED" "SYNC" "SYNCHRONISED",
    Tallying "TALLYING", Test "TEST", Than "THAN", Then "THEN", Thru "THRU" "THROUGH", Times "TIMES", To "TO",
    Top "TOP", Trailing "TRAILING", True "TRUE", Type "TYPE", Unsigned "UNSIGNED", Until "UNTIL", Up "UP",
    Upon "UPON", Usage "USAGE", Using "USING", Value "VALUE" "VALUES", Varying "VARYING", When "WHEN", With "WITH",
    WorkingStorage "WORKING-STORAGE", Zero "ZERO" "ZEROS" "ZEROES",
}
