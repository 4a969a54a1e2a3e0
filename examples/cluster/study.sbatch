#!/bin/bash
# A study on several Slurm nodes. It has not been run on a real cluster.
#
# With the environment active, in a directory that all nodes share, as they do your home:
#     sbatch study.sbatch --space small_dims
# Submit it again to resume. For one node, run study.launch in any batch script instead.
#SBATCH --job-name=protobox
#SBATCH --nodes=3
#SBATCH --ntasks-per-node=1
#SBATCH --cpus-per-task=8
#SBATCH --mem=32G
#SBATCH --time=04:00:00
#SBATCH --signal=B:TERM@60
set -euo pipefail

export RAY_AUTH_MODE=token RAY_USAGE_STATS_ENABLED=0 RAY_TMPDIR=/tmp
ray get-auth-token --generate > /dev/null

head_node=$(scontrol show hostnames "$SLURM_JOB_NODELIST" | sed -n 1p)
port=$((20000 + SLURM_JOB_ID % 10000))
address="$head_node:$port"
step=(srun --overlap --cpus-per-task="$SLURM_CPUS_PER_TASK")
resources=(--num-cpus="$SLURM_CPUS_PER_TASK" --block)

"${step[@]}" --nodes=1 --ntasks=1 --nodelist="$head_node" \
    ray start --head --port="$port" --include-dashboard=false "${resources[@]}" &
until ray health-check --address="$address" 2> /dev/null; do
    kill -0 $!  # Ends the job if the head has failed.
    sleep 2
done
worker_count=$((SLURM_JOB_NUM_NODES - 1))
if ((worker_count)); then
    "${step[@]}" --nodes="$worker_count" --ntasks="$worker_count" --exclude="$head_node" \
        ray start --address="$address" "${resources[@]}" &
fi
python -c "
import ray, time
ray.init('$address')
while len(ray.nodes()) < $SLURM_JOB_NUM_NODES:
    time.sleep(1)"

# Through exec, the launcher gets the signal before the time limit. Slurm then ends the nodes.
exec python -m study.launch --address "$address" "$@"
