inline int *history() {
  static int entries[4];
  return entries;
}

int *history_elsewhere();
