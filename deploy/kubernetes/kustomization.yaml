# docs/operations.md says which Secrets to make first, and how far this has been tried.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: scrub
resources:
  - controlplane.yaml
  - collector.yaml
images:
  - name: scrub
    newName: registry.example.com/scrub
    newTag: replace-me
configMapGenerator:
  - name: scrub
    literals:
      - SCRUB_ETCD=https://etcd.example.com:2379
      - SCRUB_ETCD_USER=scrub
      - SCRUB_REDIS=rediss://scrub@redis.example.com:6379
      - SCRUB_ARCHIVE=s3://example-bucket/scrub
      - SCRUB_TLS_CERT=/etc/scrub/tls.crt
      - SCRUB_TLS_KEY=/etc/scrub/tls.key
      - SCRUB_TOKENS=/etc/scrub/tokens
      - SCRUB_LOG_FORMAT=json
