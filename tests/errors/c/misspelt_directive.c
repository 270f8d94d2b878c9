#inlcude <stdio.h>
