version: v2
clean: true
inputs:
  - directory: ../crates/api/proto
    exclude_paths: [../crates/api/proto/flowstate/plugin]
plugins:
  - local: node_modules/.bin/protoc-gen-es
    out: src/gen
    opt: target=ts
