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
          uroce run --stats --expect tx_write_req=1 -- ./write
      - name: Test on a lossy link
        run: uroce run --fault drop=5%,seed=1 -- ./write
