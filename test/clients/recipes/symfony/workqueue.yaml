spec:
  failures:
    retryDelays: [1s, 1m, 10m]
