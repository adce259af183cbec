apiVersion: apps/v1
kind: Deployment
metadata:
  name: scrub-controlplane
spec:
  replicas: 2
  strategy:
    rollingUpdate: {maxUnavailable: 0, maxSurge: 1}
  selector:
    matchLabels: {app.kubernetes.io/name: scrub-controlplane}
  template:
    metadata:
      labels: {app.kubernetes.io/name: scrub-controlplane}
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
            matchLabels: {app.kubernetes.io/name: scrub-controlplane}
      containers:
        - name: controlplane
          image: scrub
          args:
            - controlplane
            - --listen=:7400
            - --http=:7480
          envFrom:
            - configMapRef: {name: scrub}
            - secretRef: {name: scrub-env}
          ports:
            - {name: grpc, containerPort: 7400}
            - {name: https, containerPort: 7480}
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
      volumes:
        - name: secrets
          projected:
            defaultMode: 0440
            sources:
              - secret: {name: scrub-tls}
              - secret: {name: scrub-tokens}
---
apiVersion: v1
kind: Service
metadata:
  name: scrub-controlplane
spec:
  selector: {app.kubernetes.io/name: scrub-controlplane}
  ports:
    - {name: grpc, port: 7400, targetPort: grpc}
    - {name: https, port: 7480, targetPort: https}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: scrub-controlplane
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {app.kubernetes.io/name: scrub-controlplane}
