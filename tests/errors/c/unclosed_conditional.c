#ifdef DEBUG
int level;
