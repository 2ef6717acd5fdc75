"""A proved patch as a file, byte for byte."""

from django.http import Http404, HttpResponse
from django.shortcuts import get_object_or_404
from django.utils.http import content_disposition_header

from dashboard.jobs.patches import patches_of
from dashboard.models.jobs import Job
from dashboard.pages.guards import ProjectVisit, project_page


@project_page()
def download(visit: ProjectVisit, proof_id: str, position: str) -> HttpResponse:
    job = get_object_or_404(
        Job, commit__project=visit.project, task__in=(Job.Task.ADVISE, Job.Task.TUNE), pk=proof_id
    )
    if not 1 <= int(position) <= len(patches := patches_of(job)):
        raise Http404
    name = f"{visit.project}-{job.commit}-{int(position)}.patch"
    headers = {"Content-Disposition": content_disposition_header(True, name) or ""}
    return HttpResponse(patches[int(position) - 1].encode(), content_type="text/x-diff", headers=headers)
