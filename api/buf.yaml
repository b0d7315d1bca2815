version: v2
lint:
  use: [STANDARD]
  # Every operation answers with the one Report that the command line prints.
  except: [RPC_REQUEST_RESPONSE_UNIQUE, RPC_RESPONSE_STANDARD_NAME]
