version: v2
plugins:
  # The plugins come at the version of their library in go.mod.
  - local: [go, run, google.golang.org/protobuf/cmd/protoc-gen-go]
    out: .
    opt: paths=source_relative
  - local: [go, run, connectrpc.com/connect/cmd/protoc-gen-connect-go]
    out: .
    opt: [paths=source_relative, package_suffix, simple]
    # The exported interfaces keep the methods that they were released with, since one more
    # would break every program that implements them. api.Client has all methods.
    types:
      - sandhold.v1.SandboxService.ListSandboxes
      - sandhold.v1.SandboxService.GetSandbox
      - sandhold.v1.SandboxService.WatchSandboxes
      - sandhold.v1.SandboxService.Plan
      - sandhold.v1.SandboxService.History
      - sandhold.v1.SandboxService.Suspend
      - sandhold.v1.SandboxService.Resume
      - sandhold.v1.SandboxService.Hold
      - sandhold.v1.SandboxService.Release
      - sandhold.v1.SandboxService.Delete
  # The whole service, for the server and api.Client.
  - local: [go, run, connectrpc.com/connect/cmd/protoc-gen-connect-go]
    out: internal
    opt: [paths=source_relative, simple]
