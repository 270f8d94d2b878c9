int a = 09, b = 12abc, c = '', d = 'hello';
double e = 1e, f = 0x1.8;
long g = 99999999999999999999;
const char *h = "C:\data", *i = "\u12";
