# A study as a KubeRay job, scaling from no workers to eight. It has not been run on a real cluster.
#
# Build an image with this package installed, and put its name in both pods. Create a ReadWriteMany
# volume claim called protobox. Then: kubectl create -f rayjob.yaml
# To resume or extend the study, create the job again.
#
# It needs KubeRay 1.5.1 or later, for authOptions. Ray's traffic, which includes the token, is not
# encrypted, so keep the namespace private.
apiVersion: ray.io/v1
kind: RayJob
metadata:
  generateName: small-dims-
spec:
  entrypoint: python -m study.launch --space small_dims --store /shared/mlruns --address auto
  shutdownAfterJobFinishes: true
  rayClusterSpec:
    rayVersion: "2.61.0"
    authOptions:
      mode: token   # Ray requires a token. KubeRay generates one, and gives it to every pod.
    enableInTreeAutoscaling: true
    autoscalerOptions:
      idleTimeoutSeconds: 60
    headGroupSpec:
      rayStartParams:
        num-cpus: "0"   # The launcher runs here, and the trials on the workers.
      template:
        spec:
          containers:
            - name: ray-head
              image: your-registry/protobox:latest
              env:
                - {name: RAY_USAGE_STATS_ENABLED, value: "0"}
                - {name: PROTOBOX_CACHE, value: /shared/cache}
                - {name: HF_HOME, value: /shared/huggingface}
              resources:
                limits: {cpu: "4", memory: 16Gi}
              volumeMounts:
                - {name: shared, mountPath: /shared}
          volumes:
            - name: shared
              persistentVolumeClaim: {claimName: protobox}
    workerGroupSpecs:
      # For GPUs, add nvidia.com/gpu to the limits, and --gpus to the entrypoint.
      - groupName: workers
        replicas: 0
        minReplicas: 0
        maxReplicas: 8
        rayStartParams: {}
        template:
          spec:
            containers:
              - name: ray-worker
                image: your-registry/protobox:latest
                resources:
                  limits: {cpu: "4", memory: 12Gi}
                volumeMounts:
                  - {name: shared, mountPath: /shared}
            volumes:
              - name: shared
                persistentVolumeClaim: {claimName: protobox}
