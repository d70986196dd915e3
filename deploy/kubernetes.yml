# Two workers. Set the image and CONNECT_BOOTSTRAP_SERVERS: see docs/tasks/install.md.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: penstock
spec:
  replicas: 2
  selector:
    matchLabels:
      app.kubernetes.io/name: penstock
  template:
    metadata:
      labels:
        app.kubernetes.io/name: penstock
      annotations:
        prometheus.io/scrape: "true"
        prometheus.io/port: "8083"
        prometheus.io/path: /metrics
    spec:
      # A Service named "connect" would otherwise add CONNECT_* variables, which the worker takes for settings.
      enableServiceLinks: false
      automountServiceAccountToken: false
      terminationGracePeriodSeconds: 60
      securityContext:
        runAsNonRoot: true
        seccompProfile:
          type: RuntimeDefault
      containers:
        - name: worker
          image: registry.example.com/penstock:0.2.0
          ports:
            - name: rest
              containerPort: 8083
          env:
            - name: CONNECT_BOOTSTRAP_SERVERS
              value: kafka:9092
            - name: CONNECT_GROUP_ID
              value: penstock
            - name: CONNECT_CONFIG_STORAGE_TOPIC
              value: penstock-configs
            - name: CONNECT_OFFSET_STORAGE_TOPIC
              value: penstock-offsets
            - name: CONNECT_STATUS_STORAGE_TOPIC
              value: penstock-status
            - name: CONNECT_KEY_CONVERTER
              value: org.apache.kafka.connect.json.JsonConverter
            - name: CONNECT_VALUE_CONVERTER
              value: org.apache.kafka.connect.json.JsonConverter
            # Below the memory limit, so that a runaway task costs its thread and not the pod.
            - name: CONNECT_PENSTOCK_THREAD_HEAP_MB
              value: "512"
            # Workers forward requests to their leader, so each needs an address of its own.
            - name: CONNECT_REST_ADVERTISED_HOST_NAME
              valueFrom:
                fieldRef:
                  fieldPath: status.podIP
          # /health needs no login, and takes 10 s to say that a worker is unhealthy.
          startupProbe:
            httpGet:
              path: /health
              port: rest
            periodSeconds: 2
            timeoutSeconds: 12
            failureThreshold: 150
          readinessProbe:
            httpGet:
              path: /health
              port: rest
            periodSeconds: 15
            timeoutSeconds: 12
            failureThreshold: 2
          # It also fails while Kafka is away, which no restart mends, so it waits for ten minutes.
          livenessProbe:
            httpGet:
              path: /health
              port: rest
            periodSeconds: 30
            timeoutSeconds: 12
            failureThreshold: 20
          resources:
            requests:
              cpu: 500m
              memory: 512Mi
            limits:
              memory: 1Gi
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
          volumeMounts:
            - name: tmp
              mountPath: /tmp
      volumes:
        - name: tmp
          emptyDir: {}
---
apiVersion: v1
kind: Service
metadata:
  name: penstock
spec:
  selector:
    app.kubernetes.io/name: penstock
  ports:
    - name: rest
      port: 8083
      targetPort: rest
