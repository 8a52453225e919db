- id: conductor-review
  name: Review the staged changes
  description: A model reviews the staged diff. A rejection stops the commit, and no file changes.
  entry: conductor run review-and-fix --fresh --allow-concerns --set base=staged --set fix=no
  args: [--with, api]
  language: python
  pass_filenames: false
  stages: [pre-commit]
- id: conductor-review-and-fix
  name: Review and fix the staged changes
  description: A model reviews the staged diff and fixes what it finds. The fixes are left unstaged.
  entry: conductor run review-and-fix --fresh --allow-concerns --set base=staged
  args: [--with, api]
  language: python
  pass_filenames: false
  stages: [pre-commit]
