int default_radius() { return 3; }
