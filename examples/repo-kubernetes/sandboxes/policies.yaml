# A sandbox gets the fields of every group that matches it. Groups pass over the unclaimed
# members of warm pools, and none of this ever deletes a sandbox that has been held.
sandboxes:
  # Dev sandboxes in any namespace sleep at night and at weekends. Nothing here wakes them:
  # whoever needs one resumes it.
  dev-nights:
    target: cluster
    match:
      claimLabels: {tier: dev}
    schedule: {timeZone: Europe/Berlin, running: ["Mon-Fri 07:00-19:00"], resume: false}

  # Nothing lives longer than a day, unless its claim is pinned. The time is written to the
  # cluster, which stops the sandbox even if sandhold is not running. Its volumes stay.
  one-day:
    target: cluster
    match:
      except:
        claimLabels: {pinned: "true"}
    maxAge: 1d

  # What has been stopped for a week is deleted, with its claim and its volumes.
  clean-up:
    target: cluster
    match:
      except:
        claimLabels: {pinned: "true"}
    deleteAfterSuspended: 7d
