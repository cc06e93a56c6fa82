int cells(int n) { return n * n; }
