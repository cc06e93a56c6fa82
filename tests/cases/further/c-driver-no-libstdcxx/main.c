void start(void);
int main(void) { start(); return 0; }
