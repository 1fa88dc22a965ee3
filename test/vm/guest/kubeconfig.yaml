apiVersion: v1
kind: Config
clusters:
  - name: rig
    cluster: { server: "https://10.96.0.1", certificate-authority: /opt/guest/ca.crt }
users:
  - name: kubelet
    user: { tokenFile: /opt/guest/token }
contexts:
  - name: rig
    context: { cluster: rig, user: kubelet }
current-context: rig
