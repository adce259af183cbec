version: v2
modules:
  - path: proto
  - path: cmd/scrub/internal/shop/proto
    lint:
      use:
        - STANDARD
      # Short names keep the sample's queries and tables short.
      except:
        - SERVICE_SUFFIX
lint:
  use:
    - STANDARD
breaking:
  use:
    - FILE
