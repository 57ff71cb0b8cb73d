# Three nodes. docs/deployment.md has the steps, and makes the secret that this needs.

# Gives each pod its name. Nodes must find each other before any of them is ready.
apiVersion: v1
kind: Service
metadata:
  name: patchouli-peers
spec:
  clusterIP: None
  publishNotReadyAddresses: true
  selector: {app.kubernetes.io/name: patchouli}
  ports:
    - {name: peer, port: 7380, targetPort: peer}
    - {name: http, port: 7379, targetPort: http}
---
# What clients dial.
apiVersion: v1
kind: Service
metadata:
  name: patchouli
spec:
  selector: {app.kubernetes.io/name: patchouli}
  ports:
    - {name: resp, port: 6379, targetPort: resp}
    - {name: http, port: 7379, targetPort: http}
---
# A shard of three replicas can spare one, however many pods there are.
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: patchouli
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {app.kubernetes.io/name: patchouli}
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: patchouli
spec:
  serviceName: patchouli-peers
  replicas: 3
  # No pod is ready without a majority, so they cannot start one after another.
  podManagementPolicy: Parallel
  minReadySeconds: 5
  selector:
    matchLabels: {app.kubernetes.io/name: patchouli}
  template:
    metadata:
      labels: {app.kubernetes.io/name: patchouli}
    spec:
      automountServiceAccountToken: false
      # They would be PATCHOULI_* variables.
      enableServiceLinks: false
      # The shutdown delay, 3 s to hand over and 5 s for the last replies.
      terminationGracePeriodSeconds: 30
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        fsGroup: 65532
        seccompProfile: {type: RuntimeDefault}
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: DoNotSchedule
          nodeTaintsPolicy: Honor
          labelSelector:
            matchLabels: {app.kubernetes.io/name: patchouli}
        - topologyKey: topology.kubernetes.io/zone
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {app.kubernetes.io/name: patchouli}
      containers:
        - name: patchouli
          image: patchouli:local
          args:
            - serve
            - --name=$(POD)
            - --data=/data
            - --peer=0.0.0.0:7380
            - --advertise=$(POD).$(DOMAIN):7380
            # The first three pods found the cluster, and any others join it.
            - --cluster=patchouli-0=patchouli-0.$(DOMAIN):7380,patchouli-1=patchouli-1.$(DOMAIN):7380,patchouli-2=patchouli-2.$(DOMAIN):7380
            - --join=patchouli-0.$(DOMAIN):7380
            - --peer-secret-file=/secrets/peer-secret
            - --admin-password-file=/secrets/admin-password
            - --resp=0.0.0.0:6379
            - --http=0.0.0.0:7379
            - --quota=1GiB
            - --shutdown-delay=10s
          env:
            - name: POD
              valueFrom: {fieldRef: {fieldPath: metadata.name}}
            - name: NAMESPACE
              valueFrom: {fieldRef: {fieldPath: metadata.namespace}}
            - name: DOMAIN
              value: patchouli-peers.$(NAMESPACE).svc
            - name: GOMEMLIMIT
              value: 2560MiB
          ports:
            - {name: resp, containerPort: 6379}
            - {name: http, containerPort: 7379}
            - {name: peer, containerPort: 7380}
          readinessProbe:
            httpGet: {path: /readyz, port: http}
            periodSeconds: 2
            timeoutSeconds: 2
            # An election must not take every pod out of the Service.
            failureThreshold: 5
          livenessProbe:
            httpGet: {path: /livez, port: http}
            periodSeconds: 10
            timeoutSeconds: 5
            failureThreshold: 6
          resources:
            requests: {cpu: "1", memory: 3Gi}
            limits: {memory: 3Gi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: data, mountPath: /data}
            - {name: secrets, mountPath: /secrets, readOnly: true}
      volumes:
        - name: secrets
          secret: {secretName: patchouli, defaultMode: 0440}
  volumeClaimTemplates:
    - metadata:
        name: data
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests: {storage: 8Gi}
