# A remote cache in memory. The test fills in the port.
server:
  - !channel {address: "127.0.0.1:PORT", insecure-mode: true}
authorization: {method: none}
monitoring: {enabled: false}
instances:
  - name: ""
    storages: [!lru-storage &blobs {size: 1024MB}]
    caches: [!lru-action-cache &actions {storage: *blobs, max-cached-refs: 4096}]
    services:
      - !action-cache {cache: *actions}
      - !bytestream {storage: *blobs}
      - !cas {storage: *blobs}
