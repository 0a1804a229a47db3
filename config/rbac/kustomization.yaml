resources:
- service_account.yaml
- role.yaml
- leader_election_role.yaml
- bindings.yaml
- edit_role.yaml
- view_role.yaml
- admission_policy.yaml
