int cells(int);
int main() { return cells(0); }
