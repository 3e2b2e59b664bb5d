# Soaks every GPU of 64 nodes. The claim `gemmscope` is a volume that all of them can write, with the
# unpacked tarball in its folder `gemmscope`. Afterwards, run `gemmscope fleet` on its folder `rows`.
apiVersion: batch/v1
kind: Job
metadata:
  name: gemmscope-soak
spec:
  completionMode: Indexed
  completions: 64
  parallelism: 64
  # A node that fails is a finding: it is not tried again, and the others go on.
  backoffLimitPerIndex: 0
  # A node that offers too few GPUs never gets its pod, and `fleet --expect-hosts` names it.
  activeDeadlineSeconds: 2700
  template:
    metadata:
      labels:
        app: gemmscope-soak
    spec:
      restartPolicy: Never
      affinity:
        podAntiAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
            - topologyKey: kubernetes.io/hostname
              labelSelector:
                matchLabels:
                  app: gemmscope-soak
      tolerations:
        - key: nvidia.com/gpu
          operator: Exists
      containers:
        - name: soak
          image: nvidia/cuda:13.0.0-runtime-ubuntu22.04 # For cuBLASLt.
          command:
            - /shared/gemmscope/bin/gemmscope
            - soak
            - --device=cuda:all
            - --expect-devices=8
            - --duration=30m
            - --output=/shared/rows/{host}-{rank}-$(POD_UID).jsonl # A re-test replaces no file.
          env:
            - name: GEMMSCOPE_HOST
              valueFrom:
                fieldRef:
                  fieldPath: spec.nodeName
            - name: POD_UID
              valueFrom:
                fieldRef:
                  fieldPath: metadata.uid
          resources:
            limits:
              nvidia.com/gpu: 8
          volumeMounts:
            - name: shared
              mountPath: /shared
      volumes:
        - name: shared
          persistentVolumeClaim:
            claimName: gemmscope
