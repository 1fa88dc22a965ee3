# The policy to start from: every node, one at a time, at any hour.
apiVersion: rota.dev/v1
kind: RebootPolicy
metadata:
  name: default
spec:
  maxUnavailable: 1
  # Someone may be working on a node that they have cordoned. The default is Reboot.
  cordonedNodes: Wait
  drain:
    # A drain that takes longer gives the turn up. The node does not reboot.
    timeout: 15m
    # After the cordon, running Jobs get this long to finish. The default is 0s, which evicts them at once.
    waitForJobs: 30m
  soak:
    # The next node goes once this one, and all that ran on it, has been healthy for this long.
    minDuration: 5m
  workloadRules:
    # The longest soak that a pod can ask for. The default is maxDelay, which is a week.
    maxSoak: 1h
  # To reboot only at certain times:
  # windows:
  #   - {days: [Sat, Sun], start: "02:00", duration: 4h, timeZone: Europe/Berlin}
