repo:
  namespace: spillway
  api: v2.0
