apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: scrub-collector
spec:
  serviceName: scrub-collector
  replicas: 2
  selector:
    matchLabels: {app.kubernetes.io/name: scrub-collector}
  template:
    metadata:
      labels: {app.kubernetes.io/name: scrub-collector}
    spec:
      automountServiceAccountToken: false
      # A Service's variables, such as SCRUB_REDIS_PORT, would start with Scrub's own prefix.
      enableServiceLinks: false
      terminationGracePeriodSeconds: 60
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        fsGroup: 65532
        seccompProfile: {type: RuntimeDefault}
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {app.kubernetes.io/name: scrub-collector}
      containers:
        - name: collector
          image: scrub
          args:
            - collector
            - --listen=:7401
            - --http=:7481
            - --advertise=$(POD_NAME).scrub-collector.$(POD_NAMESPACE).svc:7401
            - --data-dir=/data
          env:
            - name: POD_NAME
              valueFrom:
                fieldRef: {fieldPath: metadata.name}
            - name: POD_NAMESPACE
              valueFrom:
                fieldRef: {fieldPath: metadata.namespace}
          envFrom:
            - configMapRef: {name: scrub}
            - secretRef: {name: scrub-env}
          ports:
            - {name: grpc, containerPort: 7401}
            - {name: https, containerPort: 7481}
          livenessProbe:
            httpGet: {path: /healthz, port: https, scheme: HTTPS}
            timeoutSeconds: 5
            failureThreshold: 6
          readinessProbe:
            httpGet: {path: /readyz, port: https, scheme: HTTPS}
            periodSeconds: 5
            timeoutSeconds: 3
          resources:
            requests: {cpu: "1", memory: 2Gi}
            limits: {memory: 2Gi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            # Not a subPath, which would never see a renewed certificate or a revoked token.
            - {name: secrets, mountPath: /etc/scrub, readOnly: true}
            - {name: spool, mountPath: /data}
      volumes:
        - name: secrets
          projected:
            defaultMode: 0440
            sources:
              - secret: {name: scrub-tls}
              - secret: {name: scrub-tokens}
  volumeClaimTemplates:
    - metadata:
        name: spool
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests: {storage: 8Gi}
---
apiVersion: v1
kind: Service
metadata:
  name: scrub-collector
spec:
  clusterIP: None
  # Hosts learn of a collector from etcd, before its first probe, and must be able to resolve it then.
  publishNotReadyAddresses: true
  selector: {app.kubernetes.io/name: scrub-collector}
  ports:
    - {name: grpc, port: 7401, targetPort: grpc}
    - {name: https, port: 7481, targetPort: https}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: scrub-collector
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {app.kubernetes.io/name: scrub-collector}
