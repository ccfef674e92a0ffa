# The instances. These files are checked against Kubernetes's schemas, and have not run on a cluster.
# docs/operations.md says how to make the image and the secret.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: seckill
spec:
  replicas: 3
  strategy:
    rollingUpdate: {maxUnavailable: 0, maxSurge: 1}
  selector:
    matchLabels: {app.kubernetes.io/name: seckill}
  template:
    metadata:
      labels: {app.kubernetes.io/name: seckill}
    spec:
      automountServiceAccountToken: false
      # A Service named seckill would otherwise add variables that begin with SECKILL_.
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        seccompProfile: {type: RuntimeDefault}
      # The pause before the stop, and then the 10 s that a stop may take.
      terminationGracePeriodSeconds: 20
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {app.kubernetes.io/name: seckill}
      containers:
        - name: seckill
          image: seckill:0.1.0
          args: [serve]
          env:
            - {name: SECKILL_LISTEN, value: "0.0.0.0:8080"}
            - {name: SECKILL_ADMIN_LISTEN, value: "0.0.0.0:9090"}
            - {name: SECKILL_REDIS_FILE, value: /secrets/redis}
            # Kubernetes updates the file with the secret, and the instances follow it.
            - {name: SECKILL_ADMIN_TOKENS, value: /secrets/admin-tokens}
            - {name: SECKILL_JWT_JWKS_FILE, value: /secrets/jwt-jwks}
            - {name: SECKILL_JWT_ISSUER, valueFrom: {secretKeyRef: {name: seckill, key: jwt-issuer}}}
            - {name: SECKILL_JWT_AUDIENCE, valueFrom: {secretKeyRef: {name: seckill, key: jwt-audience}}}
            - {name: SECKILL_MIN_REPLICAS, value: "1"}
            - {name: SECKILL_LOG_FORMAT, value: json}
          ports:
            - {name: http, containerPort: 8080}
            - {name: admin, containerPort: 9090}
          # On the admin port, which a crowd cannot fill.
          readinessProbe:
            httpGet: {path: /readyz, port: admin}
            periodSeconds: 2
            timeoutSeconds: 2
          livenessProbe:
            httpGet: {path: /healthz, port: admin}
            timeoutSeconds: 5
            failureThreshold: 6
          # Until the ingress has stopped sending requests.
          lifecycle:
            preStop:
              exec: {command: [sleep, "5"]}
          resources:
            requests: {cpu: "1", memory: 128Mi}
            limits: {memory: 512Mi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts: [{name: secrets, mountPath: /secrets, readOnly: true}]
      volumes:
        - name: secrets
          secret: {secretName: seckill}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: seckill
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {app.kubernetes.io/name: seckill}
---
# For buyers. Point your ingress at this one.
apiVersion: v1
kind: Service
metadata:
  name: seckill
spec:
  selector: {app.kubernetes.io/name: seckill}
  ports: [{name: http, port: 80, targetPort: http}]
---
apiVersion: v1
kind: Service
metadata:
  name: seckill-admin
spec:
  selector: {app.kubernetes.io/name: seckill}
  ports: [{name: admin, port: 80, targetPort: admin}]
---
# Only pods of this namespace, and of namespaces with the label, reach the admin port. Give it to Prometheus's.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: seckill
spec:
  podSelector:
    matchLabels: {app.kubernetes.io/name: seckill}
  policyTypes: [Ingress]
  ingress:
    - ports: [{port: http}]
    - ports: [{port: admin}]
      from:
        - podSelector: {}
        - namespaceSelector:
            matchLabels: {seckill-admin: "true"}
