version: v2
clean: true
managed:
  enabled: true
  override:
    - file_option: go_package
      path: patchouli/v1
      value: github.com/patchouli/patchouli/internal/pb
plugins:
  - local: [go, tool, protoc-gen-go]
    out: internal/pb
    opt: module=github.com/patchouli/patchouli/internal/pb
  - local: [go, tool, protoc-gen-connect-go]
    out: internal/pb
    opt:
      - module=github.com/patchouli/patchouli/internal/pb
      - package_suffix
      - simple
