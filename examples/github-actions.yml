# Copy this to .github/workflows/. It expects uroce's source in third_party/uroce, as a submodule
# or a copy. Replace the last two steps with your own tests.
name: RDMA tests
on: [push, pull_request]

jobs:
  test:
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v4
        with:
          submodules: true
      - name: Install uroce
        working-directory: third_party/uroce
        run: |
          tools/install-packages build
          make install PREFIX="$HOME/.local"
          echo "$HOME/.local/bin" >>"$GITHUB_PATH"
      - name: Test
        run: |
          cc -o write third_party/uroce/examples/write.c -libverbs
          uroce run --adapter mlx5 --check --expect 'tx_bytes>0' -- ./write
      - name: Test every error path
        run: uroce sweep --check=leaks -- ./write
