repo:
  namespace: typeart
  api: v2.0
